#include <nlohmann/json.hpp>

#include "base/error.h"
#include "capi/arguments.h"
#include "capi/options.h"
#include "capi/returned.h"
#include "capi/store.h"
#include "diagnose/verification.h"
#include "placement/profile_json.h"

namespace triga::capi {
namespace {

const triga_verdict* hand_over(const Verification& verification) {
  Returned returned;
  std::vector<const triga_fault*> faults;
  for (const Verified& verified : verification.devices) {
    for (const Fault& fault : verified.report.check.faults) {
      faults.push_back(returned.keep(triga_fault{.struct_size = sizeof(triga_fault),
                                                 .device = returned.string(verified.device.id),
                                                 .op = returned.string(fault.op),
                                                 .node = returned.string(fault.node),
                                                 .kind = returned.string(name(fault.kind)),
                                                 .detail = returned.string(fault.detail),
                                                 .error = fault.error,
                                                 .tolerance = fault.tolerance}));
    }
  }
  return returned.hand_over(
      returned.keep(triga_verdict{sizeof(triga_verdict), returned.array(faults), faults.size(),
                                  returned.string(dump_json(to_json(verification))), verification.ok()}));
}

}  // namespace
}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

triga_status triga_verify(triga_string name, const triga_model_options* options, bool is_short,
                          const triga_verdict** verdict) {
  return guarded([&] {
    auto& result = result_in(verdict, "verdict");
    const triga_model_options given = read_struct_or_defaults(options, "options");
    const LLMOptions wanted = read_options(name, given);
    if (given.queue_size != 0)
      fail(ErrorKind::kInvalidArgument, "verify queues nothing, so it takes no queue_size");
    if (!can_verify_with(wanted.parallel_config)) {
      fail(
          ErrorKind::kInvalidArgument,
          "verify tries every node that the device takes, so offload_layers, op_filter, min_offload_rows and "
          "skip_device_check do not go with it");
    }
    const ProgressReporter progress{given.on_progress, given.progress_context};
    const auto on_trial = [&](const DeviceInfo& device, size_t done, size_t nodes, bool) {
      progress.report(device.id, done, nodes);
    };
    result = hand_over(verify_model(wanted, {.is_short = is_short,
                                             .pull = pull_options(wanted.model, progress),
                                             .on_trial = on_trial,
                                             .statistics = read_name(given.statistics, "statistics"),
                                             .backbone = read_name(given.backbone, "backbone"),
                                             .cameras = read_cameras(given)}));
  });
}
