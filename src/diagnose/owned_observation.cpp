#include "diagnose/owned_observation.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "engine/sampler.h"

namespace triga {
namespace {

// A config may give a camera any size, and a made-up view is not worth much memory.
constexpr size_t kMaxMadeUpSide = 4096;

// It fits any tokenizer, as no token is shorter than a byte.
std::string typical_task(size_t max_tokens) {
  constexpr std::string_view kTask = "Pick up the red cube and put it in the box.";
  constexpr size_t kAddedTokens = 4;  // BOS, a leading space, the newline and EOS
  return std::string(kTask.substr(0, std::max(max_tokens, kAddedTokens + 1) - kAddedTokens));
}

}  // namespace

OwnedObservation::OwnedObservation(std::vector<CameraImage> images, std::vector<float> state,
                                   std::string task)
    : images_(std::move(images)), state_(std::move(state)), task_(std::move(task)) {
  for (const auto& [camera, image] : images_)
    views_.push_back({camera, image.size.width, image.size.height, std::span<const uint8_t>(image.rgb)});
}

OwnedObservation made_up_observation(const PolicyInfo& info, const PolicyUnits& units, uint64_t seed) {
  RandomStream random(seed);
  std::vector<CameraImage> images;
  for (const PolicyCamera& camera : info.cameras) {
    const ImageSize size{std::clamp<size_t>(camera.width, 1, kMaxMadeUpSide),
                         std::clamp<size_t>(camera.height, 1, kMaxMadeUpSide)};
    std::vector<uint8_t> rgb(3 * size.width * size.height);
    for (uint8_t& value : rgb) value = static_cast<uint8_t>(256 * random.next());
    images.push_back({camera.name, {size, std::move(rgb)}});
  }
  std::vector<float> state(info.state_size);
  for (size_t i = 0; i < state.size(); ++i)
    state[i] = units.state.offset[i] + units.state.scale[i] * static_cast<float>(2 * random.next() - 1);
  return {std::move(images), std::move(state), typical_task(info.max_task_tokens)};
}

}  // namespace triga
