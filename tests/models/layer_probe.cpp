// Has the engine score a prompt in f32, and appends the rows of each node's value to OUT/NODE.f32 as they are
// made. Fusion is on, so the values that a fused step keeps to itself have no file.
//   layer_probe MODEL OUT DEVICE STEP_TOKENS ID...
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "diagnose/score.h"
#include "engine/graph_memory.h"
#include "graph/memory_plan.h"

namespace triga {
namespace {

void append(const std::filesystem::path& folder, const std::string& node, std::span<const float> values) {
  std::ofstream file(folder / (node + ".f32"), std::ios::binary | std::ios::app);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.write(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

// The host's devices keep a value in the workspace, where plan_memory() puts it given their steps. The first
// batch shows what those steps are, and the values of later ones are written.
class ValueWriter final : public RunObserver {
 public:
  ValueWriter(const GraphWorkspace& workspace, std::filesystem::path folder)
      : workspace_(workspace), folder_(std::move(folder)) {}

  void batch_started(const Graph& graph, const Batch& batch, KvFormat) override {
    if (!steps_.empty()) plan_ = plan_memory(graph, steps_);
    graph_ = &graph;
    batch_ = batch;
  }

  void step_finished(const DeviceInfo&, Segment nodes, const CallReport*) override {
    if (!plan_) return steps_.push_back(nodes);
    const auto* values = reinterpret_cast<const float*>(workspace_.values.pages->data());
    for (size_t index = nodes.begin; index < nodes.end; ++index) {
      const Node& node = graph_->nodes[index];
      if (const std::optional<size_t> offset = plan_->offsets[index])
        append(folder_, node.name,
               {values + *offset * batch_.tokens(), batch_.count(node.rows) * node.width});
    }
  }

 private:
  const GraphWorkspace& workspace_;
  std::filesystem::path folder_;
  std::vector<Segment> steps_;
  std::optional<MemoryPlan> plan_;
  const Graph* graph_ = nullptr;
  Batch batch_;
};

void write_values(const std::vector<std::string>& words) {
  const std::filesystem::path folder = words.at(2);
  const LLMOptions options{.model = words.at(1),
                           .parallel_config = {.device = words.at(3)},
                           .max_num_seqs = 1,
                           .scheduler_config = {std::stoul(words.at(4))},
                           .weight_dtype = "f32",
                           .kv_dtype = "f32"};
  std::vector<TokenId> ids;
  for (const std::string& word : std::span(words).subspan(5)) ids.push_back(std::stoi(word));

  const EngineArgs args = EngineArgs{.options = options, .skip_tokenizer_init = true}.completed();
  ValueWriter writer(dynamic_cast<GraphWorkspace&>(*args.workspace), folder);
  as_graph_model(*args.model).set_observer(&writer);
  TokenEngine engine(args);
  score(engine, std::vector<TokenId>{0});
  score(engine, ids, [&](std::span<const float> logits) { append(folder, "lm_head", logits); });
}

}  // namespace
}  // namespace triga

int main(int count, char** words) {
  try {
    triga::write_values({words, words + count});
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
