#include "capi/prediction.h"

#include <utility>

#include "base/error.h"
#include "capi/arguments.h"

namespace triga::capi {
namespace {

// A caller may hold any number of chunks, and the memory of the rest is freed with them.
constexpr size_t kMostKeptPredictions = 16;

CameraView read_view(const triga_camera_view& given) {
  CameraView view{.camera = view_text(given.camera, "a view's camera"),
                  .width = given.width,
                  .height = given.height,
                  .channels_first = given.channels_first};
  if ((given.bytes == nullptr) == (given.floats == nullptr)) {
    fail(ErrorKind::kInvalidArgument, "the view from {} needs either bytes or floats, and has {}",
         quote(view.camera), given.bytes == nullptr ? "neither" : "both");
  }
  if (given.bytes != nullptr) {
    view.pixels = read_array(given.bytes, given.value_count, "a view's bytes");
  } else {
    view.pixels = read_array(given.floats, given.value_count, "a view's floats");
  }
  return view;
}

triga_policy_profile describe_stages(const PolicyProfile& profile) {
  return {.struct_size = sizeof(triga_policy_profile),
          .prepare_time = profile.prepare_time,
          .vision_time = profile.vision_time,
          .prefix_time = profile.prefix_time,
          .expert_time = profile.expert_time,
          .wait_time = profile.wait_time,
          .latency = profile.latency,
          .prefix_tokens = profile.prefix_tokens};
}

}  // namespace

struct PredictionPool::Memory : Reusable {
  std::vector<CameraView> views;
  ActionChunk chunk;
  // What the caller sees of it:
  triga_policy_profile profile{};
  std::vector<triga_device_share> ran_on;
  triga_action_chunk described{};
};

std::shared_ptr<PredictionPool::Memory> PredictionPool::take() {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Memory>& memory : kept_) {
    if (memory->try_take()) return memory;
  }
  auto memory = std::make_shared<Memory>();
  memory->try_take();
  if (kept_.size() < kMostKeptPredictions) kept_.push_back(memory);
  return memory;
}

PredictionPool::Prediction::Prediction(PredictionPool& pool) : memory_(pool.take()) {}

PredictionPool::Prediction::~Prediction() {
  if (memory_) memory_->give_back();
}

Observation PredictionPool::Prediction::read(const triga_observation* observation) {
  const triga_observation given = read_struct(observation, "observation");
  std::vector<CameraView>& views = memory_->views;
  views.clear();
  for_each_struct(given.views, given.view_count, "views",
                  [&](const triga_camera_view& view) { views.push_back(read_view(view)); });
  return {.views = views,
          .state = read_array(given.state, given.state_size, "state"),
          .task = view_text(given.task, "the task"),
          .seed = read_optional(given.seed),
          .noise = read_array(given.noise, given.noise_count, "noise")};
}

ActionChunk& PredictionPool::Prediction::chunk() { return memory_->chunk; }

const triga_action_chunk* PredictionPool::Prediction::hand_over(const PolicyInfo& info) {
  Memory& memory = *memory_;
  const ActionChunk& chunk = memory.chunk;
  memory.profile = describe_stages(chunk.profile);
  memory.ran_on.clear();
  for (const auto& [id, share] : chunk.ran_on) memory.ran_on.push_back({{id.c_str(), id.size()}, share});
  memory.described = {.struct_size = sizeof(triga_action_chunk),
                      .actions = chunk.actions.data(),
                      .chunk_size = info.chunk_size,
                      .action_size = info.action_size,
                      .observation = chunk.observation,
                      .dropped = chunk.dropped,
                      .profile = &memory.profile,
                      .ran_on = memory.ran_on.data(),
                      .ran_on_count = memory.ran_on.size()};
  Reusable::lend(memory_, &memory.described);
  memory_.reset();
  return &memory.described;
}

}  // namespace triga::capi
