#include "placement/verify/segment_runner.h"

#include <algorithm>
#include <cmath>

#include "placement/schedule.h"
#include "platform/pages.h"

namespace triga::verify {

std::unique_ptr<KvStore> SegmentRunner::store_past(const Node& attention, const Activations& activations,
                                                   const StepBatch& step) {
  const auto& part = std::get<op::PagedAttention>(attention.op);
  std::unique_ptr<KvStore> store = device_.make_kv_store({&part, 1}, kv_format_, step.blocks());
  const Batch batch = step.batch();
  for (const BatchSequence& sequence : batch.sequences) {
    if (sequence.cached == 0) continue;
    const std::vector<size_t> past = step.past_tokens(sequence);
    store->write(part, {sequence.blocks, 0, past.size()},
                 activations[attention.inputs[1]].pick(past).values.data(),
                 activations[attention.inputs[2]].pick(past).values.data());
  }
  return store;
}

std::optional<Results> SegmentRunner::run(const Activations& activations, const StepBatch& step) {
  const Batch batch = step.batch();
  for (size_t index = nodes_.begin; index < nodes_.end; ++index) {
    if (!device_.supports(graph_, {index}, {batch.count(graph_.nodes[index].rows), kv_format_}))
      return std::nullopt;
  }
  if (!program_) program_ = device_.compile(graph_, nodes_, options_);

  std::map<size_t, Matrix> inputs;
  Results results;
  std::vector<float*> boundary(graph_.nodes.size());
  for (const Value input : entering(graph_, nodes_)) {
    const auto entry = inputs.emplace(input.node, activations[input].pick(step.tokens(graph_[input].rows)));
    boundary[input.node] = entry.first->second.values.data();
  }
  for (const Value result : escaping(graph_, nodes_)) {
    const auto entry =
        results.try_emplace(result.node, batch.count(graph_[result].rows), graph_[result].width, NAN);
    boundary[result.node] = entry.first->second.values.data();
  }
  std::vector<std::unique_ptr<KvStore>> stores;
  std::vector<KvStore*> kv;
  for (size_t index = nodes_.begin; index < nodes_.end; ++index) {
    const Node& node = graph_.nodes[index];
    if (const auto* attention = std::get_if<op::PagedAttention>(&node.op)) {
      kv.resize(std::max(kv.size(), attention->part + 1));
      kv[attention->part] = stores.emplace_back(store_past(node, activations, step)).get();
    }
  }

  const Pages workspace(std::max<size_t>(program_->workspace_bytes(batch.tokens()), 1),
                        "a check's workspace");
  const StepMemory memory{{workspace.data(), workspace.size()}, kv, boundary};
  if (program_->refused_node(batch, memory)) return std::nullopt;
  program_->run(batch, memory);
  return results;
}

}  // namespace triga::verify
