// The decoder of each audio format, and what they share. A decoder's MediaFile must outlive it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "media/file_type.h"

namespace triga {

// A frame is one sample of each channel.
struct AudioFormat {
  size_t rate = 0;
  size_t channels = 0;
  size_t frames = 0;
};

void check_audio_limits(const MediaFile& file, const AudioFormat& format);

class AudioDecoder {
 public:
  virtual ~AudioDecoder() = default;

  // Within the limits.
  virtual AudioFormat format() const = 0;
  // The average of each frame's channels. Gives how many it wrote, which is 0 only at the end.
  virtual size_t read(std::span<float> averages) = 0;
};

// For WAV, FLAC and Ogg.
std::unique_ptr<AudioDecoder> open_with_sndfile(const MediaFile& file, TypedBytes content);
std::unique_ptr<AudioDecoder> open_mp3(const MediaFile& file, FileBytes bytes);

}  // namespace triga
