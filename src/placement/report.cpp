#include "placement/report.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/spelling.h"
#include "placement/layer_split.h"
#include "placement/schedule.h"

namespace triga {
namespace {

struct ReasonText {
  std::string_view code;
  std::string_view words;
};

ReasonText text_of(Reason reason) {
  switch (reason) {
    case Reason::kFiltered: return {"filtered", "by the op filter"};
    case Reason::kLayerLimit: return {"layer_limit", "outside the offloaded layers"};
    case Reason::kQuarantined: return {"quarantined", "quarantined"};
    case Reason::kRefused: return {"refused", "refused"};
    case Reason::kNoRoom: return {"no_room", "for want of room"};
    case Reason::kFewRows: return {"few_rows", "for too few rows"};
    case Reason::kCheaper: return {"cheaper", "as cheaper there"};
    case Reason::kDeviceFailed: return {"device_failed", "since their device failed"};
    case Reason::kNone: break;
  }
  return {};
}

// The nodes of one op that are on the host for one reason.
struct Fallback {
  Reason reason;
  std::string_view op;
  std::vector<std::string_view> nodes;
};

std::vector<Fallback> fallbacks_of(const Graph& graph, const Route& route) {
  std::vector<Fallback> fallbacks;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Reason reason = route.assignment()[index].reason;
    if (reason == Reason::kNone) continue;
    const Node& node = graph.nodes[index];
    auto group = std::ranges::find_if(fallbacks, [&](const Fallback& known) {
      return known.reason == reason && known.op == node.op_name();
    });
    if (group == fallbacks.end()) {
      group = std::ranges::upper_bound(fallbacks, reason, {}, &Fallback::reason);
      group = fallbacks.insert(group, {reason, node.op_name(), {}});
    }
    group->nodes.emplace_back(node.name);
  }

  return fallbacks;
}

// Of one step. The bytes are those of the nodes' values: ids, positions and masks are left out.
struct RouteTraffic {
  size_t round_trips = 0;
  size_t bytes_per_token = 0;
  size_t bytes_per_output = 0;
};

RouteTraffic traffic_of(const Route& route) {
  RouteTraffic traffic;
  const auto count = [&](Value value) {
    const Node& node = route.graph()[value];
    (node.rows == Rows::kTokens ? traffic.bytes_per_token : traffic.bytes_per_output) +=
        node.width * sizeof(float);
  };
  for (const Route::Leg& leg : route.legs()) {
    if (leg.device == kHost) continue;
    ++traffic.round_trips;
    for (const Value value : entering(route.graph(), leg.nodes)) {
      if (leg.program->reads(value)) count(value);
    }
    std::ranges::for_each(escaping(route.graph(), leg.nodes), count);
  }
  return traffic;
}

const DeviceInfo& info_of(const PlacedGraph& placed, size_t device) {
  return placed.placement().devices[device].device->info();
}

void describe_route(const PlacedGraph& placed, const Route& route, std::string line,
                    std::vector<std::string>& lines) {
  const char* separator = ": ";
  for (size_t i = 1; i <= route.node_counts().size(); ++i) {
    const size_t device = i % route.node_counts().size();
    if (route.node_counts()[device] == 0) continue;
    line += fmt::format("{}{} nodes on {}", std::exchange(separator, ", "), route.node_counts()[device],
                        info_of(placed, device).id);
  }
  if (const RouteTraffic traffic = traffic_of(route); traffic.round_trips != 0) {
    line += fmt::format("; {} round trip{} a step, copying {} a token and {} an output", traffic.round_trips,
                        traffic.round_trips == 1 ? "" : "s", format_bytes(traffic.bytes_per_token),
                        format_bytes(traffic.bytes_per_output));
  }
  lines.push_back(std::move(line));

  Reason last = Reason::kNone;
  for (const Fallback& fallback : fallbacks_of(placed.graph(), route)) {
    if (std::exchange(last, fallback.reason) != fallback.reason) {
      lines.push_back(fmt::format("  on {}, {}: ", placed.host().info().id, text_of(fallback.reason).words));
    } else {
      lines.back() += ", ";
    }
    lines.back() += fallback.nodes.size() == 1 ? fmt::format("{} ({})", fallback.op, fallback.nodes[0])
                                               : fmt::format("{} x {}", fallback.op, fallback.nodes.size());
  }
}

Json route_json(const PlacedGraph& placed, const Route& route) {
  const RouteTraffic traffic = traffic_of(route);
  Json entry = {{"nodes", Json::object()},
                {"round_trips", traffic.round_trips},
                {"bytes_per_token", traffic.bytes_per_token},
                {"bytes_per_output", traffic.bytes_per_output},
                {"fallback", Json::array()}};
  for (size_t device = 0; device < route.node_counts().size(); ++device) {
    if (const size_t count = route.node_counts()[device]; count != 0)
      entry["nodes"][info_of(placed, device).id] = count;
  }
  for (const Fallback& fallback : fallbacks_of(placed.graph(), route)) {
    entry["fallback"].push_back(
        {{"op", fallback.op}, {"reason", text_of(fallback.reason).code}, {"nodes", fallback.nodes}});
  }
  return entry;
}

}  // namespace

std::vector<const DeviceInfo*> devices_in_use(const PlacedGraph& placed) {
  std::vector<const DeviceInfo*> devices;
  const size_t count = placed.placement().devices.size();
  const bool has_run = std::ranges::max(placed.nodes_run()) != 0;
  for (size_t i = 1; i <= count; ++i) {
    const size_t device = i % count;
    const size_t planned =
        placed.route(kDecode).node_counts()[device] + placed.route(kPrefill).node_counts()[device];
    if ((has_run ? placed.nodes_run()[device] : planned) != 0) devices.push_back(&info_of(placed, device));
  }
  return devices;
}

std::map<std::string, double> shares_of(const PlacedGraph& placed, std::span<const size_t> node_counts) {
  const auto total = static_cast<double>(std::reduce(node_counts.begin(), node_counts.end()));
  std::map<std::string, double> shares;
  for (size_t device = 0; device < node_counts.size(); ++device) {
    if (node_counts[device] != 0)
      shares[info_of(placed, device).id] = static_cast<double>(node_counts[device]) / total;
  }
  return shares;
}

std::map<std::string, size_t> memory_in_use(const PlacedGraph& placed) {
  std::map<std::string, size_t> bytes;
  for (const PlacedDevice& seat : placed.placement().devices) {
    if (const auto used = seat.device->used_memory()) bytes[seat.device->info().id] = *used;
  }
  return bytes;
}

std::vector<std::string> describe_placement(const PlacedGraph& placed) {
  std::vector<std::string> lines;
  if (&placed.route(kDecode) == &placed.route(kPrefill)) {
    describe_route(placed, placed.route(kDecode), "every step", lines);
  } else {
    describe_route(placed, placed.route(kPrefill),
                   fmt::format("steps of {} tokens or more", placed.prefill_rows()), lines);
    describe_route(placed, placed.route(kDecode), "shorter steps", lines);
  }
  for (std::string& line : lines) {
    if (placed.placement().steps_are_long() && !line.starts_with(' '))
      line = fmt::format("{}, {}", stage_of(placed.graph()), line);
  }
  return lines;
}

Json placement_json(const PlacedGraph& placed) {
  Json result = {{"prefill_rows", placed.prefill_rows()}};
  for (const Phase phase : {kPrefill, kDecode}) {
    Json& entry = result[std::string(name(phase))] = route_json(placed, placed.route(phase));
    if (const Route* detour = placed.detour(phase)) entry["detour"] = route_json(placed, *detour);
  }
  return result;
}

}  // namespace triga
