#include "probe/check_job.h"

#include "base/error.h"
#include "placement/device_choice.h"
#include "placement/verify/check_messages.h"
#include "placement/verify/checker.h"
#include "placement/verify/fingerprint.h"
#include "probe/checked_stage.h"

namespace triga::probe {

void run_check_job(const Json& message, const ProbeMessenger& send) {
  verify::CheckJob job = verify::read_job(message);
  const verify::Listener tell = [&](const verify::Event& event) { verify::send_event(send, event); };

  tell(verify::Entered{verify::Stage::kOnHost});
  const auto [graph, facts] = build_checked_stage(job.source);
  job.settings.stage = facts;
  if (verify::fingerprint(graph, job.settings.kv_format.dtype) != job.fingerprint)
    fail(ErrorKind::kInvalidFile, "{} changed while it was being checked", job.source.path.string());
  verify::CheckLog so_far(graph, job.settings.depth);
  for (const verify::Event& event : job.so_far) so_far.add(event);

  tell(verify::Entered{verify::Stage::kOpening});
  const std::unique_ptr<Device> device = open_device(job.device, job.settings.threads, job.power_mode);
  verify::check_device(*device, graph, job.settings, std::move(so_far), tell);
}

}  // namespace triga::probe
