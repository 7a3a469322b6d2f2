// A policy from tests/support/tiny_policy.py, and observations for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/temp_folder.h"
#include "triga/policy.h"

namespace triga::test {

class TinyPolicy {
 public:
  // `keywords` is a JSON object for its writer.
  explicit TinyPolicy(const std::string& family = "smolvla", const std::string& keywords = "{}");

  PolicyOptions options() const {
    return {.model = folder_.path() / "policy", .parallel_config = {.device = "cpu", .threads = 2}};
  }

 private:
  TempFolder folder_;
};

// Random views and a random state, and the seed for the noise.
struct Scene {
  Scene(const PolicyInfo& info, unsigned seed);

  Observation observation() const { return {views, state, task, noise_seed}; }

  std::vector<std::vector<uint8_t>> pixels;
  std::vector<CameraView> views;  // of those, under the names in `info`
  std::vector<float> state;
  std::string task = "pick up the red cube";
  uint64_t noise_seed;
};

}  // namespace triga::test
