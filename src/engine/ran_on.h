#pragma once

#include "triga/outputs.h"

namespace triga {

// Each device's mean share of some steps. It allocates only when a device first appears.
class RanOnTally {
 public:
  void add(const RanOn& step) {
    for (const auto& [device, share] : step) shares_.try_emplace(device, 0);
    ++steps_;
    for (auto& [device, mean] : shares_) {
      const auto found = step.find(device);
      mean += ((found == step.end() ? 0 : found->second) - mean) / static_cast<double>(steps_);
    }
  }

  const RanOn& shares() const { return shares_; }

 private:
  RanOn shares_;
  size_t steps_ = 0;
};

}  // namespace triga
