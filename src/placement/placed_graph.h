#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "placement/placed_kv.h"
#include "placement/placement.h"
#include "placement/plan.h"
#include "placement/route.h"
#include "platform/pages.h"

namespace triga {

// Host memory for the values of a step.
struct StepWorkspace {
  std::unique_ptr<Pages> pages;
};

// A graph, compiled for the devices that run it. Its Input nodes belong to none of them. One call at a time.
class PlacedGraph {
 public:
  PlacedGraph(Graph graph, Placement placement);
  PlacedGraph(const PlacedGraph&) = delete;  // its parts refer to each other
  PlacedGraph& operator=(const PlacedGraph&) = delete;

  const Graph& graph() const { return graph_; }
  const Placement& placement() const { return placement_; }
  Device& host() const { return *placement_.devices[kHost].device; }

  // A step with this many tokens or more takes the prefill route.
  size_t prefill_rows() const { return prefill_rows_; }
  const Route& route(Phase phase) const { return *routes_[phase]; }
  // For the steps whose exact shape a device refuses, or has no memory for. Null until there has been one.
  const Route* detour(Phase phase) const { return detours_[phase].get(); }

  size_t workspace_bytes(size_t tokens) const;
  StepWorkspace make_workspace(size_t tokens) const;

  // Moves to the host the attention that its device cannot do on such a KV cache.
  void accept(KvFormat format);
  // By device.
  std::vector<KvCosts> kv_costs(KvFormat format) const;
  // Whether a step that an accelerator has no memory for is run again, with more of it on the host.
  bool may_repeat_steps() const { return placement_.devices.size() > 1 && !placement_.batch_invariant; }
  // A device may have less room than it says. This takes the first of the choices that there is room for.
  std::unique_ptr<PlacedKv> make_kv(KvFormat format, std::span<const KvSizes> choices);
  std::unique_ptr<PlacedKv> make_kv(KvFormat format, const KvSizes& sizes) {
    return make_kv(format, std::span(&sizes, 1));
  }

  // Fills slots of a sequence's memory, in the order of the slots if it takes several calls.
  // rows: [range.count, the key and then the value of each part that is given memory].
  void write_memory(PlacedKv& kv, const KvRange& range, const float* rows);

  // By device: how many nodes it has run, in all runs so far.
  const std::vector<size_t>& nodes_run() const { return nodes_run_; }

  // It is told of every run from now on; nullptr ends that.
  void set_observer(RunObserver* observer) { observer_ = observer; }

  // result: host memory for the graph's result. Gives, by device, how many nodes it ran; that lasts until the
  // next run.
  // draws: none, or one for each row of the result. Afterwards, one that is still `wanted` has its token, and
  // its row is not written. None is, if the device that makes the result cannot draw.
  std::span<const size_t> run(const Batch& given, StepWorkspace& workspace, PlacedKv& kv, float* result,
                              std::span<Draw> draws = {});

 private:
  Phase phase_of(size_t tokens) const { return tokens >= prefill_rows_ ? kPrefill : kDecode; }
  void follow(const ByPhase<Assignment>& assignments);
  // Says whether it moved any.
  bool move_to_host(Reason reason, const std::function<bool(Phase, size_t node, size_t device)>& applies);
  std::span<std::byte> room_for(const Route& route, const Batch& batch, StepWorkspace& workspace) const;
  void give_up_on(size_t device);

  Graph graph_;
  Placement placement_;
  size_t prefill_rows_ = 0;
  ByPhase<std::shared_ptr<Route>> routes_;  // one object, if the phases agree
  ByPhase<std::unique_ptr<Route>> detours_;
  std::vector<size_t> nodes_run_;
  RunObserver* observer_ = nullptr;
};

}  // namespace triga
