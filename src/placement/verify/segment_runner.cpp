#include "placement/verify/segment_runner.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "placement/schedule.h"
#include "placement/verify/sample.h"
#include "platform/pages.h"

namespace triga::verify {
namespace {

// What lies in the memory of a part that does not read it: NaN in whole blocks, and large values beside its
// own.
KeysAndValues unread_memory(const op::PagedAttention& part, size_t block_tokens) {
  Matrix rows(part.memory_slots, part.kv_heads * part.head_dim, 100);
  std::fill_n(rows.values.begin(), part.memory_slots / block_tokens * block_tokens * rows.width, NAN);
  return {rows, rows};
}

}  // namespace

std::unique_ptr<KvStore> SegmentRunner::store_past(const Node& attention, const Activations& activations,
                                                   const StepBatch& step) {
  const auto& part = std::get<op::PagedAttention>(attention.op);
  std::unique_ptr<KvStore> store = device_.make_kv_store({&part, 1}, kv_format_, step.blocks());
  const Batch batch = step.batch();
  const size_t block_tokens = kv_format_.block_tokens;
  if (part.window != 0) {
    const Matrix poison(block_tokens, part.kv_heads * part.head_dim, NAN);
    store->write(part, {{&StepBatch::kSpareBlock, 1}, 0, block_tokens}, poison.values.data(),
                 poison.values.data());
  }
  for (size_t index = 0; index < batch.sequences.size(); ++index) {
    const BatchSequence& sequence = batch.sequences[index];
    const size_t memory = activations.memory_of(step.source_of(index));
    if (memory != 0) {
      const auto [keys, values] = part.is_given_memory()
                                      ? sample_memory(part, activations, step.source_of(index))
                                      : unread_memory(part, block_tokens);
      store->write(part, {sequence.blocks_for(part), 0, memory}, keys.values.data(), values.values.data());
    }
    const size_t first =
        std::max(blocks_before_window(sequence, part.window, block_tokens) * block_tokens, memory);
    if (sequence.cached == first) continue;
    const std::vector<size_t> past = step.past_tokens(sequence);
    const std::span seen = std::span(past).last(sequence.cached - first);
    store->write(part, {sequence.blocks_for(part), first, seen.size()},
                 activations[attention.inputs[1]].pick(seen).values.data(),
                 activations[attention.inputs[2]].pick(seen).values.data());
  }
  return store;
}

// A slot that the step may not read holds NaN, as one that another sequence has left may.
std::unique_ptr<StateStore> SegmentRunner::store_state(Value node, const StepBatch& step,
                                                       StateHistory* history) {
  const StatePart part = *graph_[node].state();
  std::unique_ptr<StateStore> store = device_.make_state_store({&part, 1}, step.slots());
  TRIGA_CHECK(store != nullptr);
  const std::vector<float> poison(part.floats, NAN);
  const Batch batch = step.batch();
  for (const BatchSequence& sequence : batch.sequences) {
    if (sequence.state_to != sequence.state_from) store->write(part, sequence.state_to, poison.data());
    store->write(part, sequence.state_from,
                 sequence.cached == 0 ? poison.data()
                                      : history->after(node, step.past_tokens(sequence).back()).data());
  }
  return store;
}

std::optional<Results> SegmentRunner::run(const Activations& activations, const StepBatch& step,
                                          StateHistory* history) {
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
        results.values.try_emplace(result.node, batch.count(graph_[result].rows), graph_[result].width, NAN);
    boundary[result.node] = entry.first->second.values.data();
  }
  std::vector<std::unique_ptr<KvStore>> stores;
  std::vector<KvStore*> kv;
  std::map<size_t, std::unique_ptr<StateStore>> state_stores;  // by node
  std::vector<StateStore*> state;
  for (size_t index = nodes_.begin; index < nodes_.end; ++index) {
    const Node& node = graph_.nodes[index];
    if (const auto* attention = std::get_if<op::PagedAttention>(&node.op)) {
      kv.resize(std::max(kv.size(), attention->part + 1));
      kv[attention->part] = stores.emplace_back(store_past(node, activations, step)).get();
    }
    if (const std::optional<StatePart> part = node.state()) {
      state.resize(std::max(state.size(), part->part + 1));
      state[part->part] = (state_stores[index] = store_state({index}, step, history)).get();
    }
  }

  const Pages workspace(std::max<size_t>(program_->workspace_bytes(batch.tokens()), 1),
                        "a check's workspace");
  const StepMemory memory{
      .workspace = {workspace.data(), workspace.size()}, .kv = kv, .boundary = boundary, .state = state};
  if (program_->refused_node(batch, memory)) return std::nullopt;
  program_->run(batch, memory);

  const std::vector<StepBatch::HeldState> held = step.held_states();
  for (const auto& [node, store] : state_stores) {
    const StatePart part = *graph_.nodes[node].state();
    Matrix& states = results.states.try_emplace(node, held.size(), part.floats).first->second;
    for (size_t row = 0; row < held.size(); ++row) store->read(part, held[row].slot, states.row(row).data());
  }
  return results;
}

}  // namespace triga::verify
