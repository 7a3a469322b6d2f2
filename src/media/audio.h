// WAV, FLAC, Ogg and MP3, told apart by content.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "media/media_file.h"

namespace triga {

// Gives a recording's samples in order, with its channels averaged and at the rate asked for. Its memory does
// not grow with the recording's length. Errors name the file.
class AudioReader {
 public:
  // Checks the limits from the header, and refuses a file that it can tell is empty or cut off.
  AudioReader(MediaFile file, size_t sample_rate);
  ~AudioReader();
  AudioReader(AudioReader&&) noexcept;
  AudioReader& operator=(AudioReader&&) noexcept;

  // How many read() gives in all, which is at least 1.
  size_t samples() const;
  // Gives how many it wrote, which is fewer than asked only at the end. Throws at damage.
  size_t read(std::span<float> samples);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace triga
