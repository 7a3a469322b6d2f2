#include "probe/check_job.h"

#include "base/error.h"
#include "formats/checkpoint.h"
#include "models/encoder.h"
#include "models/families.h"
#include "placement/device_choice.h"
#include "placement/verify/check_messages.h"
#include "placement/verify/checker.h"
#include "placement/verify/fingerprint.h"

namespace triga::probe {

void run_check_job(const Json& message, const ProbeMessenger& send) {
  verify::CheckJob job = verify::read_job(message);
  const verify::Listener tell = [&](const verify::Event& event) { verify::send_event(send, event); };

  tell(verify::Entered{verify::Stage::kOnHost});
  const Checkpoint checkpoint = open_checkpoint(
      job.source.path,
      {supported_architectures(), job.source.weight_file, job.source.context, job.source.mmproj});
  const Graph graph = job.source.is_encoder && checkpoint.tower
                          ? build_encoder(checkpoint, job.source.weight_dtype).graph
                          : build_graph(checkpoint, job.source.weight_dtype);
  job.settings.stage = {job.source.is_encoder,
                        checkpoint.config.media ? checkpoint.config.media->two_way_tokens : 0};
  if (verify::fingerprint(graph, job.settings.kv_format.dtype) != job.fingerprint)
    fail(ErrorKind::kInvalidFile, "{} changed while it was being checked", job.source.path.string());
  verify::CheckLog so_far(graph, job.settings.depth);
  for (const verify::Event& event : job.so_far) so_far.add(event);

  tell(verify::Entered{verify::Stage::kOpening});
  const std::unique_ptr<Device> device = open_device(job.device, job.settings.threads, job.power_mode);
  verify::check_device(*device, graph, job.settings, std::move(so_far), tell);
}

}  // namespace triga::probe
