// The features that Whisper's encoder takes.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace triga {

struct MelConfig {
  size_t sample_rate = 16000;
  size_t window = 400;  // samples in a frame
  size_t hop = 160;     // samples between frames
  size_t bands = 80;
};

// Immutable, so any number of threads may use it at once.
class LogMel {
 public:
  explicit LogMel(const MelConfig& config);

  // features: [frames, bands]. The samples are padded with silence to frames * hop, and mirrored at both
  // ends. The floor lies 8 decades below the loudest of these frames.
  void compute(std::span<const float> samples, std::span<float> features) const;

 private:
  struct Tables;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace triga
