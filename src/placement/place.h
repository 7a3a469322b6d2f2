// From a model's graph and the devices chosen to a graph that is ready to run.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "placement/device_choice.h"
#include "placement/placed_graph.h"
#include "placement/verify/device_check.h"

namespace triga {

struct PlaceRequest {
  DeviceChoice choice;
  ParallelConfig config;  // checked
  ModelSource source;
  std::filesystem::path profile_folder;
  Placement sizes;  // with no devices; what `choice` and `config` decide is not read
  // Those of the same model that are placed already, and have their KV caches. A device that this one shares
  // with them keeps room for their steps.
  std::vector<const PlacedGraph*> earlier_stages{};
  // If set, it gives the nodes that a device may not run, in place of its check and its record.
  std::function<std::set<std::string>(const DeviceInfo&)> quarantine{};

  CheckRequest check_of(const DeviceInfo& device, const Graph& graph) const {
    return {device,
            graph,
            source,
            sizes.kv_format,
            sizes.step_tokens,
            parse_power_mode(config.power_mode),
            config.batch_invariant};
  }
};

// What these stages have yet to take of the device's memory.
size_t bytes_to_reserve(const Device& device, std::span<const PlacedGraph* const> stages);

// Checks and measures the accelerators that are new to the model, opens them, and says what it chose. One
// that fails is an error if the choice is binding, and is otherwise left out, with a warning.
std::unique_ptr<PlacedGraph> place(Graph graph, const PlaceRequest& request);

// Says what becomes of a power mode that is asked of devices that are open.
void report_power_mode(const DeviceInfo& device, PowerMode wanted);
void report_power_mode(const Placement& placement, PowerMode wanted);

}  // namespace triga
