// All that decides where each node of a graph runs.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "devices/device.h"
#include "placement/costs.h"

namespace triga {

struct PlacedDevice {
  std::shared_ptr<Device> device;
  std::set<std::string> quarantined;  // nodes that it may not run
  DeviceCosts costs;                  // read only when placing by cost
  size_t reserved_bytes = 0;          // of its free memory, that another stage has yet to take

  size_t free_memory() const {
    const size_t free = device->free_memory();
    return free - std::min(free, reserved_bytes);
  }
};

struct Placement {
  // The first is the host, which runs whatever no other does. The layers are split over the rest.
  std::vector<PlacedDevice> devices;
  bool by_cost = false;  // or else pinned: an accelerator runs all that it can
  bool binding = true;   // or else the host takes over from an accelerator that fails

  bool is_encoder = false;
  bool is_policy_stage = false;

  std::optional<size_t> offload_layers;
  std::string op_filter;
  size_t min_offload_rows = 0;      // 0 derives it from the costs
  std::vector<size_t> pinned_cpus;  // for the thread that runs a step; empty leaves it alone

  // What the devices are asked about, and must have room for.
  KvFormat kv_format;
  size_t step_tokens = 512;
  size_t step_outputs = 1;
  size_t context_tokens = 4096;  // with a speech model's memory, or an expert's prefix

  // Every step then takes one route, as devices round differently. Each must be able to promise it.
  bool batch_invariant = false;
  bool fuse = true;

  // Then they all take one route.
  bool steps_are_long() const { return is_encoder || is_policy_stage; }
  // Of the longest step.
  size_t most_tokens() const {
    return steps_are_long() ? step_tokens : std::min(step_tokens, context_tokens);
  }
  // The rows of a node in a step that is planned for. A prompt wants the result of its last token alone.
  size_t rows_of(const Node& node, size_t tokens) const {
    if (node.rows == Rows::kTokens) return tokens;
    return steps_are_long() ? std::max<size_t>(tokens * step_outputs / step_tokens, 1) : 1;
  }

  // Rounding the activations of any one stage to bf16 moves a policy's actions by about as much as they may.
  CompileOptions compile_options() const {
    return {fuse, batch_invariant, step_tokens, step_outputs, /*exact_activations=*/is_policy_stage};
  }
};

// Only our own GPU kernels have a batch-invariant mode. They run a whole step in one call.
inline bool is_our_gpu(const DeviceInfo& device) {
  return device.kind == "gpu" && device.invariant_on_request;
}

}  // namespace triga
