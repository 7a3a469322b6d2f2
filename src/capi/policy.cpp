// The calls about robot policies.
#include "triga/policy.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/stopwatch.h"
#include "capi/arguments.h"
#include "capi/devices.h"
#include "capi/handles.h"
#include "capi/options.h"
#include "capi/prediction.h"
#include "capi/store.h"
#include "engine/graph_model.h"
#include "engine/policy/policy_model.h"

namespace triga::capi {
namespace {

// A close wakes no one, as it may come from the log's callback, which must take none of the queue's locks.
constexpr double kSecondsToNoticeClose = 0.1;

struct OpenPolicy {
  OpenPolicy(const PolicyFiles& files, const PolicyOptions& options)
      : path(files.policy),
        model(std::make_shared<PolicyModel>(files, options)),
        policy(make_policy(model, options.queue_size)) {}

  std::filesystem::path path;
  std::shared_ptr<PolicyModel> model;
  Policy policy;
  PredictionPool predictions;
};

using Policies = Handles<OpenPolicy>;

std::shared_ptr<OpenPolicy> policy_of(triga_policy policy) { return Policies::find(policy.id, "policy"); }

// After a wait. No action may follow a close.
void check_still_open(triga_policy policy) { policy_of(policy); }

const triga_policy_info* describe_policy(OpenPolicy& open, Returned& returned) {
  const PolicyInfo& info = open.model->info();
  const auto describe_camera = [&](const PolicyCamera& camera) {
    return returned.keep(triga_camera{sizeof(triga_camera), returned.string(camera.name),
                                      returned.string(camera.key), camera.width, camera.height});
  };
  std::vector<DeviceInfo> devices;
  for (const PolicyStage stage : kPolicyStages) add_devices_of(open.model->take_turn(stage).placed, devices);
  return returned.keep(
      triga_policy_info{.struct_size = sizeof(triga_policy_info),
                        .path = returned.string(open.path.string()),
                        .weights = returned.string(open.model->describe_weights()),
                        .family = returned.string(info.family),
                        .cameras = returned.array(info.cameras, describe_camera),
                        .camera_count = info.cameras.size(),
                        .unused_cameras = returned.array(info.unused_cameras, describe_camera),
                        .unused_camera_count = info.unused_cameras.size(),
                        .state_size = info.state_size,
                        .action_size = info.action_size,
                        .chunk_size = info.chunk_size,
                        .action_steps = info.action_steps,
                        .noise_size = info.noise_size,
                        .max_task_tokens = info.max_task_tokens,
                        .devices = describe(devices, returned),
                        .device_count = devices.size()});
}

}  // namespace
}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

triga_status triga_load_policy(triga_string name, const triga_model_options* options, triga_policy* policy) {
  return guarded([&] {
    auto& result = result_in(policy, "policy");
    const triga_model_options given = read_struct_or_defaults(options, "options");
    const PolicyOptions settled = checked(read_policy_options(name, given));
    const PolicyFiles files =
        resolve_policy(settled, pull_options(settled.model, {given.on_progress, given.progress_context}));
    result.id = Policies::open(std::make_shared<OpenPolicy>(files, settled));
  });
}

triga_status triga_close_policy(triga_policy policy) {
  return guarded_close([&] { release(Policies::take(policy.id)); });
}

triga_status triga_get_policy_info(triga_policy policy, const triga_policy_info** info) {
  return guarded([&] {
    auto& result = result_in(info, "info");
    Returned returned;
    result = returned.hand_over(describe_policy(*policy_of(policy), returned));
  });
}

triga_status triga_predict(triga_policy policy, const triga_observation* observation,
                           const triga_action_chunk** chunk) {
  clear_if_wanted(chunk);  // even if the call is refused at once
  return guarded([&] {
    auto& result = result_in(chunk, "chunk");
    const auto open = policy_of(policy);
    PredictionPool::Prediction prediction(open->predictions);
    open->policy.predict(prediction.read(observation), prediction.chunk());
    check_still_open(policy);
    result = prediction.hand_over(open->model->info());
  });
}

triga_status triga_submit_observation(triga_policy policy, const triga_observation* observation,
                                      uint64_t* number) {
  return guarded([&] {
    clear_if_wanted(number);
    const auto open = policy_of(policy);
    PredictionPool::Prediction prediction(open->predictions);
    const uint64_t submitted = open->policy.submit(prediction.read(observation));
    if (number != nullptr) *number = submitted;
  });
}

triga_status triga_next_chunk(triga_policy policy, int32_t timeout_ms, const triga_action_chunk** chunk,
                              bool* idle) {
  clear_if_wanted(chunk);
  return guarded([&] {
    auto& result = result_in(chunk, "chunk");
    bool& is_idle = result_in(idle, "idle");
    const auto open = policy_of(policy);
    PredictionPool::Prediction prediction(open->predictions);
    const Stopwatch watch;
    bool came = false;
    for (double left = timeout_ms / 1000.0;;) {
      came = timeout_ms < 0 ? open->policy.next(prediction.chunk())
                            : open->policy.next(prediction.chunk(), std::min(left, kSecondsToNoticeClose));
      check_still_open(policy);
      left = timeout_ms / 1000.0 - watch.seconds();
      if (came || left <= 0) break;
    }
    if (came) result = prediction.hand_over(open->model->info());
    is_idle = !came && !open->policy.is_busy();
  });
}

triga_status triga_reset_policy(triga_policy policy) {
  return guarded([&] { policy_of(policy)->policy.reset(); });
}
