#include "placement/place.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/kernel_choice.h"
#include "placement/layer_split.h"
#include "placement/op_filter.h"
#include "placement/probe/measured_costs.h"
#include "placement/report.h"
#include "platform/resources.h"

namespace triga {
namespace {

// The nodes that the device may not run. Throws if it may run none.
std::set<std::string> vet(const DeviceInfo& device, const Graph& graph, const PlaceRequest& request) {
  if (request.quarantine) return request.quarantine(device);
  const ProfileFolder profiles(request.profile_folder);
  const CheckRequest check_request = request.check_of(device, graph);
  const std::optional<ModelCheck> check = request.config.check_devices
                                              ? sufficient_check(check_request, profiles)
                                              : recorded_check(check_request, profiles);
  if (!check) {
    if (request.choice.verified_only)
      fail(ErrorKind::kUnsupported, "{} has not been checked on this model, and checks are off", device.id);
    log_info("{} has not been checked on this model", device.id);
    return {};
  }
  if (!check->unusable.empty()) {
    fail(ErrorKind::kDevice, "{} failed its check on this model: {}. \"triga verify\" checks it again.",
         device.id, check->unusable);
  }
  std::set<std::string> quarantined;
  for (const Fault& fault : check->faults) {
    quarantined.insert(fault.quarantined.begin(), fault.quarantined.end());
    log_warning("{} failed its check at {} ({}){}{}. In quarantine on the CPU: {} node{}.", device.id,
                fault.node, fault.op, fault.detail.empty() ? "" : ", ", fault.detail,
                fault.quarantined.size(), fault.quarantined.size() == 1 ? "" : "s");
  }
  return quarantined;
}

// Its place among the stage's devices; or kHost, if the stage has not opened it.
size_t index_in(const PlacedGraph& stage, std::string_view id) {
  for (size_t index = kHost + 1; index < stage.placement().devices.size(); ++index) {
    if (stage.placement().devices[index].device->info().id == id) return index;
  }
  return kHost;
}

bool is_last_stage(const ModelSource& source) {
  return source.policy_stage ? *source.policy_stage == kPolicyStages.back() : !source.is_encoder;
}

// One filter serves all stages, so the last to be placed says this.
void warn_of_idle_filter(const PlacedGraph& last, std::vector<const PlacedGraph*> stages) {
  const std::string& pattern = last.placement().op_filter;
  if (pattern.empty()) return;
  const OpFilter filter(pattern);
  bool offloads = false;
  stages.push_back(&last);
  for (const PlacedGraph* stage : stages) {
    if (std::ranges::any_of(stage->graph().nodes, [&](const Node& node) { return filter.picks(node); }))
      return;
    offloads |= stage->placement().devices.size() > 1;
  }
  if (offloads) log_warning("the op filter matches no op, and no node's name, in full");
}

void advise_on_formats(const Device& device, const Graph& graph,
                       std::span<const PlacedGraph* const> earlier_stages) {
  const std::string& id = device.info().id;
  std::set<DType> advised;
  for (const PlacedGraph* stage : earlier_stages) {
    if (index_in(*stage, id) != kHost) advised.merge(needs_of(stage->graph()).formats);
  }
  for (const DType format : needs_of(graph).formats) {
    if (const auto advice = device.advice(format); advice && !advised.contains(format))
      log_warning("{} weights suit {} badly: {}", name(format), id, *advice);
  }
}

void open_accelerator(std::string_view id, PlacedDevice& placed, const Graph& graph,
                      const PlaceRequest& request) {
  placed.device = open_device(id, 0, parse_power_mode(request.config.power_mode));
  placed.reserved_bytes = bytes_to_reserve(*placed.device, request.earlier_stages);
  // The formats that are advised would move a policy's actions.
  if (!request.source.policy_stage) advise_on_formats(*placed.device, graph, request.earlier_stages);
  if (request.choice.by_cost)
    placed.costs =
        measured_costs(placed.device->info(), needs_of(graph), ProfileFolder(request.profile_folder));
}

// No driver comes into this process until every check is over.
std::vector<PlacedDevice> open_accelerators(const Graph& graph, const PlaceRequest& request) {
  const auto attempt = [&](const std::string& id, const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      if (request.choice.binding || error.kind() == ErrorKind::kCancelled) throw;
      log_warning("leaving out {}: {}", id, error.what());
    }
  };
  std::vector<std::string> ids;
  std::vector<PlacedDevice> vetted;
  for (const DeviceInfo& found : request.choice.accelerators) {
    attempt(found.id, [&] {
      vetted.push_back({.quarantined = vet(found, graph, request)});
      ids.push_back(found.id);
    });
  }
  if (!ids.empty()) find_plugin_devices(parse_power_mode(request.config.power_mode), ids);

  std::vector<PlacedDevice> opened;
  for (size_t i = 0; i < ids.size(); ++i) {
    attempt(ids[i], [&] {
      open_accelerator(ids[i], vetted[i], graph, request);
      opened.push_back(std::move(vetted[i]));
    });
  }
  return opened;
}

// A host thread that wakes on a little core holds up the accelerator. Empty if all cores are alike.
std::vector<size_t> cpus_to_pin() {
  const std::vector<size_t> allowed = allowed_cpus();
  std::vector<size_t> fast = fast_cpus(allowed);
  if (fast.size() == allowed.size()) fast.clear();
  return fast;
}

Placement host_alone(const PlaceRequest& request, const std::vector<size_t>& pinned_cpus = {}) {
  const ParallelConfig& config = request.config;
  Placement placement = request.sizes;
  placement.by_cost = request.choice.by_cost;
  placement.binding = request.choice.binding;
  placement.op_filter = config.op_filter;
  placement.min_offload_rows = config.min_offload_rows;
  placement.batch_invariant = config.batch_invariant;
  placement.pinned_cpus = pinned_cpus;
  placement.is_encoder = request.source.is_encoder;
  placement.is_policy_stage = request.source.policy_stage.has_value();
  if (config.offload_layers >= 0 && !placement.is_encoder) placement.offload_layers = config.offload_layers;
  placement.devices.push_back({pinned_cpus.empty() ? open_device(request.choice.host, config.threads)
                                                   : make_cpu_device(cpu::choose_kernels(), 0, pinned_cpus)});
  return placement;
}

// With exact activations, BF16 weights are widened as they are loaded, and so take as long as F16 ones.
DeviceCosts host_costs(const Graph& graph, const Placement& placement, const ProfileFolder& profiles) {
  CostNeeds needs = needs_of(graph);
  const bool widens = placement.compile_options().exact_activations && needs.formats.erase(DType::kBF16) != 0;
  if (widens) needs.formats.insert(DType::kF16);
  DeviceCosts costs = measured_costs(placement.devices[kHost].device->info(), needs, profiles);
  if (widens) costs.linear[DType::kBF16] = costs.linear[DType::kF16];
  return costs;
}

// Null if no accelerator can be used.
std::unique_ptr<PlacedGraph> offload(const Graph& graph, const PlaceRequest& request) {
  std::vector<PlacedDevice> accelerators = open_accelerators(graph, request);
  if (accelerators.empty()) return nullptr;

  Placement placement =
      host_alone(request, request.config.threads == 0 ? cpus_to_pin() : std::vector<size_t>());
  if (placement.by_cost)
    placement.devices[kHost].costs = host_costs(graph, placement, ProfileFolder(request.profile_folder));
  std::ranges::move(accelerators, std::back_inserter(placement.devices));

  auto placed = std::make_unique<PlacedGraph>(graph, std::move(placement));
  if (request.quarantine) return placed;  // one of a bisection's many trials
  for (const std::string& line : describe_placement(*placed)) log_info("{}", line);
  return placed;
}

}  // namespace

size_t bytes_to_reserve(const Device& device, std::span<const PlacedGraph* const> stages) {
  size_t bytes = 0;
  for (const PlacedGraph* stage : stages) {
    const size_t shared = index_in(*stage, device.info().id);
    if (shared != kHost && stage->route(kPrefill).node_counts()[shared] != 0)
      bytes += scratch_yet_to_take(device, stage->graph(), stage->placement());
  }
  return bytes;
}

std::unique_ptr<PlacedGraph> place(Graph graph, const PlaceRequest& request) {
  std::unique_ptr<PlacedGraph> placed;
  try {
    placed = offload(graph, request);
  } catch (const Error& error) {
    const bool is_the_devices = error.kind() == ErrorKind::kDevice || error.kind() == ErrorKind::kOutOfMemory;
    if (request.choice.binding || !is_the_devices) throw;
    const std::optional<PolicyStage> stage = request.source.policy_stage;
    const std::string what = stage                       ? fmt::format("the {} stage ", stage_name(*stage))
                             : request.source.is_encoder ? "the encoder "
                                                         : "";
    log_warning("running {}on the CPU alone: {}", what, error.what());
  }
  if (!placed) placed = std::make_unique<PlacedGraph>(std::move(graph), host_alone(request));
  const bool is_last = is_last_stage(request.source);
  if (!is_last && placed->placement().devices.size() == 1) return placed;
  if (is_last) warn_of_idle_filter(*placed, request.earlier_stages);
  if (const auto mode = parse_power_mode(request.config.power_mode))
    report_power_mode(placed->placement(), *mode);
  return placed;
}

void report_power_mode(const DeviceInfo& device, PowerMode wanted) {
  if (!device.power_mode) {
    log_info("the power mode {} does nothing on {}", name(wanted), device.id);
  } else if (*device.power_mode == wanted) {
    log_info("{} is in the power mode {}", device.id, name(wanted));
  } else {
    log_warning("{} is open already, and keeps the power mode {} rather than {}", device.id,
                name(*device.power_mode), name(wanted));
  }
}

void report_power_mode(const Placement& placement, PowerMode wanted) {
  for (size_t index = placement.devices.size() > 1 ? kHost + 1 : kHost; index < placement.devices.size();
       ++index)
    report_power_mode(placement.devices[index].device->info(), wanted);
}

}  // namespace triga
