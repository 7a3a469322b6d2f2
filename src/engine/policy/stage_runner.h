#pragma once

#include <memory>
#include <span>
#include <vector>

#include "models/policies/policy_network.h"
#include "placement/place.h"

namespace triga {

// One stage of a policy on its devices, with all the memory that its runs need. One call at a time.
class StageRunner {
 public:
  StageRunner(Graph graph, const PlaceRequest& request);

  PlacedGraph& placed() { return *placed_; }
  const PlacedGraph& placed() const { return *placed_; }
  size_t result_width() const { return placed_->graph().nodes.back().width; }
  size_t input_width(size_t input) const { return placed_->graph().nodes[input].width; }

  // To fill before a run.
  StageRows rows() { return {token_ids_, positions_, axis_positions_, inputs_}; }
  // The slots that the rows of later runs follow, as PlacedGraph::write_memory takes them.
  void give_memory(size_t slots, const float* rows);
  // result: the last rows of the graph's result, as many as fit. Gives the nodes run, by its own devices.
  std::span<const size_t> run(const StageStep& step, std::span<float> result);

 private:
  std::unique_ptr<PlacedGraph> placed_;
  std::unique_ptr<PlacedKv> kv_;
  StepWorkspace workspace_;
  size_t merged_rows_ = 1;
  size_t given_slots_ = 0;

  std::vector<uint32_t> blocks_;
  std::vector<TokenId> token_ids_;
  std::vector<uint32_t> positions_;
  std::vector<uint32_t> axis_positions_;
  std::vector<uint32_t> output_rows_;
  std::vector<std::vector<float>> values_;  // of the Input nodes
  std::vector<float*> inputs_;
};

}  // namespace triga
