#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/policy/policy_units.h"
#include "media/image.h"
#include "triga/policy.h"

namespace triga {

struct CameraImage {
  std::string camera;
  Image image;
};

// An observation that holds its own data. It can be moved, and not copied.
class OwnedObservation {
 public:
  OwnedObservation(std::vector<CameraImage> images, std::vector<float> state, std::string task);
  OwnedObservation(OwnedObservation&&) = default;
  OwnedObservation& operator=(OwnedObservation&&) = default;

  // With neither seed nor noise. It is valid until this is moved or destroyed.
  Observation view() const { return {.views = views_, .state = state_, .task = task_}; }

 private:
  std::vector<CameraImage> images_;
  std::vector<CameraView> views_;  // of images_
  std::vector<float> state_;
  std::string task_;
};

// Random pixels at each camera's size in training, a state within the statistics, and a typical task.
OwnedObservation made_up_observation(const PolicyInfo& info, const PolicyUnits& units, uint64_t seed = 0);

}  // namespace triga
