#include "engine/policy/observation_rules.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "engine/sampler.h"

namespace triga {
namespace {

void check_finite_values(std::span<const float> values, std::string_view what) {
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad != values.end()) {
    fail(ErrorKind::kInvalidArgument, "the {} is not finite: its value {} is {}", what, bad - values.begin(),
         *bad);
  }
}

// A sharp filter overshoots a little. Pixels up to 255, or from -1 on, would be a silent mistake.
bool is_float_pixel(float value) { return value >= -0.25F && value <= 1.25F; }

void check_camera_view(const CameraView& view) {
  if (std::min(view.width, view.height) == 0 || std::max(view.width, view.height) > kMaxViewEdge) {
    fail(ErrorKind::kInvalidArgument, "the view from {} is {} by {} pixels, and each must be from 1 to {}",
         quote(view.camera), view.width, view.height, kMaxViewEdge);
  }
  const size_t values = std::visit([](const auto& pixels) { return pixels.size(); }, view.pixels);
  if (values != 3 * view.width * view.height) {
    fail(ErrorKind::kInvalidArgument, "the view from {} has {} values, and {} by {} pixels of RGB have {}",
         quote(view.camera), values, view.width, view.height, 3 * view.width * view.height);
  }
  const auto* floats = std::get_if<std::span<const float>>(&view.pixels);
  if (floats == nullptr) return;
  if (const auto bad = std::ranges::find_if_not(*floats, is_float_pixel); bad != floats->end()) {
    fail(ErrorKind::kInvalidArgument,
         "the view from {} has the value {}, and pixels that are floats must be finite and from 0 to 1",
         quote(view.camera), *bad);
  }
}

}  // namespace

void check_observation(const Observation& observation, const PolicyInfo& info) {
  if (observation.state.size() != info.state_size) {
    fail(ErrorKind::kInvalidArgument, "the state has {} values, and the policy takes {}",
         observation.state.size(), info.state_size);
  }
  check_finite_values(observation.state, "state");
  std::ranges::for_each(observation.views, check_camera_view);

  if (observation.noise.empty()) return;
  if (observation.seed) fail(ErrorKind::kInvalidArgument, "both noise and a seed for it were given");
  if (observation.noise.size() != info.chunk_size * info.noise_size) {
    fail(ErrorKind::kInvalidArgument, "the noise has {} values, and the policy takes {} steps of {}",
         observation.noise.size(), info.chunk_size, info.noise_size);
  }
  check_finite_values(observation.noise, "noise");
}

// By Box and Muller's method, as the standard distributions differ between libraries.
void fill_noise(uint64_t seed, std::span<float> noise) {
  RandomStream random(seed);
  for (float& value : noise) {
    const double radius = std::sqrt(-2 * std::log(1 - random.next()));
    value = static_cast<float>(radius * std::cos(2 * std::numbers::pi * random.next()));
  }
}

}  // namespace triga
