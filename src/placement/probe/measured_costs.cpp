#include "placement/probe/measured_costs.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/stopwatch.h"
#include "placement/device_choice.h"
#include "placement/probe/cost_meter.h"
#include "placement/profile_json.h"
#include "platform/file_lock.h"

namespace triga {
namespace {

// What the costs depend on, beside the device.
std::string setting_of(const DeviceInfo& device) {
  if (!device.is_accelerator())
    return fmt::format("{} thread{}", device.threads, device.threads == 1 ? "" : "s");
  return std::string(device.power_mode ? name(*device.power_mode) : "default");
}

std::optional<DeviceCosts> recorded_costs(const DeviceInfo& device, const ProfileFolder& profiles) {
  const DeviceProfile profile = profiles.read(device);
  const auto found = profile.costs.find(setting_of(device));
  return found == profile.costs.end() ? std::nullopt : std::optional(found->second);
}

bool covers(const std::optional<DeviceCosts>& costs, const CostNeeds& needs) {
  return costs && (costs->delta_rule || !needs.delta_rule) &&
         (costs->dense_attention || !needs.dense_attention) &&
         std::ranges::all_of(needs.formats, [&](DType format) { return costs->linear.contains(format); });
}

// Two that measure at once would each find the machine half as quick. Null if the folder cannot be written.
std::unique_ptr<FileLock> wait_for_turn(const ProfileFolder& profiles) {
  try {
    std::error_code ignored;
    std::filesystem::create_directories(profiles.path(), ignored);
    return std::make_unique<FileLock>(profiles.path() / "measuring.lock",
                                      [] { log_info("waiting for another measurement of a device to end"); });
  } catch (const Error&) {
    return nullptr;
  }
}

struct Measurement {
  DeviceCosts costs;
  bool lasting = true;  // false if an error, which may pass, left a gap in it
};

// A device that fails on one op may be of use for the others, so it is measured again without that one.
Measurement measure(const DeviceInfo& device, const CostNeeds& needs,
                    const std::optional<DeviceCosts>& known) {
  constexpr size_t kMaxAvoided = 3;
  Json job = {{"job", "costs"},
              {"device", device.id},
              {"threads", device.is_accelerator() ? 0 : device.threads},
              {"power_mode", device.power_mode ? name(*device.power_mode) : ""},
              {"formats", Json::array()},
              {"delta_rule", needs.delta_rule},
              {"dense_attention", needs.dense_attention},
              {"known", known ? to_json(*known) : Json()},
              {"avoid", Json::array()}};
  for (const DType format : needs.formats) job["formats"].push_back(name(format));

  Measurement measured;
  while (true) {
    std::string subject;
    std::string failure;
    try {
      const ProbeOutcome outcome = run_probe(job, [&](const Json& message) {
        subject = message.value("timing", "");
        if (const Json* costs = find_member(message, "costs")) measured.costs = costs_from_json(*costs);
      });
      if (outcome.end == ProbeOutcome::End::kDone) return measured;
      failure = (outcome.end == ProbeOutcome::End::kHung ? "it hung: " : "it crashed: ") + outcome.detail;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInvalidArgument) throw;
      if (error.kind() != ErrorKind::kDevice) subject.clear();
      failure = error.what();
      measured.lasting = false;
    }
    if (subject.empty() || job["avoid"].size() == kMaxAvoided)
      fail(ErrorKind::kDevice, "cannot measure {}: {}", device.id, failure);
    log_warning("{} cannot be timed on {}, so placing by cost will not send it that: {}", device.id, subject,
                failure);
    job["avoid"].push_back(subject);
  }
}

}  // namespace

CostNeeds needs_of(const Graph& graph) {
  CostNeeds needs;
  for (const Node& node : graph.nodes) {
    if (std::holds_alternative<op::Embed>(node.op)) continue;
    for (const Weight* weight : node.weights()) needs.formats.insert(weight->dtype);
    needs.delta_rule |= std::holds_alternative<op::DeltaRule>(node.op);
    needs.dense_attention |= std::holds_alternative<op::DenseAttention>(node.op);
  }
  return needs;
}

DeviceCosts measured_costs(const DeviceInfo& device, const CostNeeds& needs, const ProfileFolder& profiles) {
  std::optional<DeviceCosts> known = recorded_costs(device, profiles);
  if (known && covers(known, needs)) return *known;
  const auto turn = wait_for_turn(profiles);
  known = recorded_costs(device, profiles);
  if (known && covers(known, needs)) return *known;

  log_info("measuring the costs of {}, once", device.id);
  const Stopwatch watch;
  const Measurement measured = measure(device, needs, known);
  log_debug("measuring {} took {:.2f} s", device.id, watch.seconds());
  if (measured.lasting)
    profiles.update(device,
                    [&](DeviceProfile& profile) { profile.costs[setting_of(device)] = measured.costs; });
  return measured.costs;
}

void run_costs_job(const Json& job, const ProbeMessenger& send) {
  std::set<DType> formats;
  for (const Json& format : job.at("formats")) {
    const auto dtype = parse_dtype(format.get<std::string>());
    if (!dtype) fail(ErrorKind::kInvalidArgument, "there is no weight format {}", dump_json(format));
    formats.insert(*dtype);
  }
  const auto device = open_device(job.at("device").get<std::string>(), job.at("threads").get<size_t>(),
                                  parse_power_mode(job.at("power_mode").get<std::string>()));
  CostMeter meter(*device, job.at("avoid").get<std::set<std::string>>(),
                  [&](const std::string& subject) { send({{"timing", subject}}); });
  const Json* known = find_member(job, "known");
  DeviceCosts costs = known != nullptr ? costs_from_json(*known) : meter.measure_basics(formats);
  for (const DType format : formats) {
    if (!costs.linear.contains(format)) costs.linear.emplace(format, meter.measure_linear(format, costs));
  }
  if (job.at("delta_rule").get<bool>() && !costs.delta_rule)
    costs.delta_rule = meter.measure_delta_rule(costs);
  if (job.value("dense_attention", false) && !costs.dense_attention)
    costs.dense_attention = meter.measure_dense_attention(costs);
  send({{"costs", to_json(costs)}});
}

}  // namespace triga
