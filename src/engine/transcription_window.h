#pragma once

#include <span>
#include <vector>

#include "formats/audio_config.h"
#include "media/audio.h"

namespace triga {

// The part of a recording that the encoder hears at once. It only moves forward, and holds nothing else.
class RecordingWindow {
 public:
  // It refers to `config`. This and advance() throw at damage in the file.
  RecordingWindow(const MediaFile& file, const AudioConfig& config);

  std::span<const float> samples() const;
  // Of a row in the window, from the recording's start. It is never past the recording's end.
  double time_of(size_t row) const;
  // The header's, until the end has been read.
  double duration() const;

  bool is_whole_recording() const { return first_ == 0 && !goes_on(); }
  // Whether it holds nothing but the noise of rounding to 16 bits.
  bool is_silent() const;
  // Whether its loudness hardly changes for a second or more, as in hiss or hum. That of speech does.
  bool is_steady() const;

  // Says whether enough is left to hold a word.
  bool advance(size_t rows);

 private:
  bool goes_on() const { return samples_.size() > config_.window_samples(); }
  void refill();

  const AudioConfig& config_;
  AudioReader reader_;
  size_t first_ = 0;
  std::vector<float> samples_;  // from first_ on; one more than the window's, if there is one
};

}  // namespace triga
