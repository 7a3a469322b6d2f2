#include "devices/ggml/segment_program.h"

#include <algorithm>

#include "base/stopwatch.h"

namespace triga::bridge {
namespace {

constexpr size_t kKeptGraphs = 4;
constexpr size_t kMostOutsideTensors = NodeConstants::kMostTensors;  // of a node: its constants and its pools

KvRange new_tokens(const op::PagedAttention& op, const BatchSequence& sequence) {
  return {sequence.blocks_for(op), sequence.cached, sequence.rows};
}

bool axes_differ(const Batch& batch) {
  for (size_t at = 0; at < batch.axis_positions.size(); ++at) {
    if (batch.axis_positions[at] != batch.axis_positions[at - at % kPositionAxes]) return true;
  }
  return false;
}

void add_to_rows(std::span<const float> bias, std::span<float> rows) {
  for (size_t first = 0; !bias.empty() && first < rows.size(); first += bias.size())
    std::ranges::transform(bias, rows.subspan(first), &rows[first], std::plus());
}

}  // namespace

SegmentProgram::SegmentProgram(Accelerator& device, Stream& stream, const Graph& graph, Segment segment,
                               SegmentConstants constants, const CompileOptions& options)
    : device_(device),
      stream_(stream),
      graph_(graph),
      segment_(segment),
      constants_(std::move(constants)),
      options_(options) {
  for (size_t node = segment.begin; node < segment.end; ++node) {
    if (const auto* op = std::get_if<op::PagedAttention>(&graph.nodes[node].op))
      attention_.push_back({node, op});
    if (const std::optional<StatePart> part = graph.nodes[node].state()) recurrent_.push_back({node, *part});
    attends_densely_ |= std::holds_alternative<op::DenseAttention>(graph.nodes[node].op);
  }
}

bool SegmentProgram::reads(Value input) const {
  return std::ranges::any_of(graph_[input].readers, [&](size_t reader) {
    const Node& node = graph_.nodes[reader];
    return segment_.contains(reader) &&
           (!std::holds_alternative<op::Rope>(node.op) || node.inputs[0] == input);
  });
}

std::optional<Value> SegmentProgram::refused_node(const Batch& batch, const StepMemory& memory) {
  return device_.ask([&] { return graph_for(batch, memory).refused; });
}

void SegmentProgram::run(const Batch& batch, const StepMemory& memory) {
  const CallReport report = device_.use([&] {
    Built& built = graph_for(batch, memory);
    if (built.refused) {
      fail(ErrorKind::kUnsupported, "{} refuses {} in a step of {} tokens", device_.info().id,
           graph_[*built.refused].name, batch.tokens());
    }
    return ggml_graph_n_nodes(built.graph.ops) == 0 ? CallReport{} : call(built, batch, memory);
  });
  if (memory.observer != nullptr) memory.observer->step_finished(device_.info(), segment_, &report);
}

SegmentProgram::Built& SegmentProgram::graph_for(const Batch& batch, const StepMemory& memory) {
  find_shape(batch, memory);
  const auto found = std::ranges::find(built_, shape_, &Built::shape);
  if (found != built_.end()) {
    built_.splice(built_.begin(), built_, found);
  } else {
    if (built_.size() == kKeptGraphs) built_.pop_back();
    built_.push_front(build());
  }
  return built_.front();
}

void SegmentProgram::find_shape(const Batch& batch, const StepMemory& memory) {
  shape_.tokens = batch.tokens();
  shape_.outputs = batch.output_rows.size();
  shape_.axes_differ = axes_differ(batch);
  shape_.pools.clear();
  size_t layouts = 0;  // those of the last step are overwritten, which allocates nothing
  for (AttentionNode& node : attention_) {
    node.pool = static_cast<KvPool*>(memory.kv[node.op->part]);
    shape_.pools.push_back(node.pool->serial());
    const auto kind = AttentionKind::of(*node.op, node.pool->format().block_tokens);
    node.layout = 0;
    while (node.layout < layouts && shape_.layouts[node.layout].kind != kind) ++node.layout;
    if (node.layout < layouts) continue;
    if (++layouts > shape_.layouts.size()) shape_.layouts.emplace_back();
    AttentionLayout& layout = shape_.layouts[node.layout];
    layout.kind = kind;
    layout.arrange(batch);
  }
  shape_.layouts.resize(layouts);
  for (RecurrentNode& node : recurrent_) {
    node.pool = static_cast<StatePool*>(memory.state[node.part.part]);
    shape_.pools.push_back(node.pool->serial());
  }
  if (!recurrent_.empty() || attends_densely_) find_runs(batch);
}

void SegmentProgram::find_runs(const Batch& batch) {
  std::vector<SequenceRun>& runs = shape_.runs;
  runs.clear();
  for (size_t index = 0; index < batch.sequences.size(); ++index) {
    const BatchSequence& sequence = batch.sequences[index];
    if (sequence.rows == 0) continue;
    if (runs.empty() || runs.back().rows != sequence.rows ||
        runs.back().first_sequence + runs.back().sequences != index)
      runs.push_back({index, 0, sequence.first_row, sequence.rows});
    ++runs.back().sequences;
  }
}

NodeStores SegmentProgram::stores_of(size_t node) const {
  if (const auto found = std::ranges::find(attention_, node, &AttentionNode::node); found != attention_.end())
    return {found->pool->tensors(*found->op), found->layout};
  if (const auto found = std::ranges::find(recurrent_, node, &RecurrentNode::node); found != recurrent_.end())
    return {.state = found->pool->tensor(found->part)};
  return {};
}

SegmentProgram::Built SegmentProgram::build() const {
  Built built{shape_};
  Lowering lowering(device_, graph_, shape_, built.graph.arena);
  for (size_t node = segment_.begin; node < segment_.end; ++node) {
    if (!lowering.add({node}, constants_.nodes[node - segment_.begin], stores_of(node))) {
      built.refused = Value{node};
      return built;
    }
    if (!graph_.escapes({node}, segment_)) continue;
    if (ggml_tensor* result = lowering.keep({node})) built.results.emplace_back(node, result);
  }
  built.feeds = lowering.feeds();
  built.graph.order(lowering.roots(), kMostOutsideTensors * segment_.size());
  return built;
}

void SegmentProgram::prepare_pools(const Batch& batch) {
  for (const RecurrentNode& node : recurrent_) node.pool->prepare_for(graph_.nodes[node.node]);
  for (const AttentionNode& node : attention_) {
    for (const BatchSequence& sequence : batch.sequences) {
      if (!node.op->reads_memory) node.pool->note_written(*node.op, new_tokens(*node.op, sequence));
    }
    for (const SequenceGroup& group : shape_.layouts[node.layout].groups) {
      if (group.first_slot)
        node.pool->clear_after(*node.op, seen_by_any_row(*node.op, batch.sequences[group.first_sequence]));
    }
  }
}

const void* SegmentProgram::contents(const Feed& feed, size_t count, const Batch& batch,
                                     const StepMemory& memory) {
  static_assert(sizeof(TokenId) == sizeof(int32_t));
  const auto layout = [&]() -> const AttentionLayout& { return shape_.layouts[feed.index]; };
  const auto run = [&] { return batch.sequences.subspan(shape_.runs[feed.index].first_sequence, count); };
  switch (feed.kind) {
    case Feed::kValue: return memory.boundary[feed.index];
    case Feed::kTokenIds: return batch.token_ids.data();
    case Feed::kPositions: return batch.positions.data();
    case Feed::kAxisPositions:
      if (batch.axis_positions.empty()) return batch.positions.data();
      indices_.clear();
      for (size_t at = feed.index; at < batch.axis_positions.size(); at += kPositionAxes)
        indices_.push_back(static_cast<int32_t>(batch.axis_positions[at]));
      return indices_.data();
    case Feed::kOutputRows: return batch.output_rows.data();
    case Feed::kMergedRows:
      indices_.clear();
      for (const uint32_t row : batch.output_rows) {
        for (size_t i = 0; i < feed.group; ++i)
          indices_.push_back(static_cast<int32_t>(row + feed.index + i));
      }
      return indices_.data();
    case Feed::kNewSlots:
      new_slots_.resize(count);
      layout().fill_new_slots(batch, new_slots_);
      return new_slots_.data();
    case Feed::kGatheredSlots:
      indices_.resize(count);
      layout().fill_gathered_slots(batch, layout().groups[feed.group], indices_);
      return indices_.data();
    case Feed::kMask:
      mask_.resize(count);
      layout().fill_mask(batch, layout().groups[feed.group], mask_);
      return mask_.data();
    case Feed::kStatesFrom:
      indices_.clear();
      for (const BatchSequence& sequence : run())
        indices_.push_back(sequence.cached == 0 ? kZeroStateRow : state_row(sequence.state_from));
      return indices_.data();
    case Feed::kStatesTo:
      new_slots_.clear();
      for (const BatchSequence& sequence : run()) new_slots_.push_back(state_row(sequence.state_to));
      return new_slots_.data();
  }
  __builtin_unreachable();
}

CallReport SegmentProgram::call(Built& built, const Batch& batch, const StepMemory& memory) {
  stream_.place(built.graph);
  CallReport report;
  Stopwatch watch;
  prepare_pools(batch);
  for (const auto& [feed, tensor] : built.feeds) {
    if (tensor->buffer == nullptr) continue;  // only a form that the device refused would have read it
    const void* data = contents(feed, ggml_nelements(tensor), batch, memory);
    TRIGA_CHECK(data != nullptr);
    ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
    report.bytes_in += ggml_nbytes(tensor);
  }
  const double copying_in = watch.lap();
  stream_.compute(built.graph, options_.fuse, report);
  watch.lap();
  for (const auto& [node, tensor] : built.results) {
    TRIGA_CHECK(memory.boundary[node] != nullptr);
    const Node& made = graph_.nodes[node];
    const std::span value(memory.boundary[node], batch.count(made.rows) * made.width);
    ggml_backend_tensor_get(tensor, value.data(), 0, value.size_bytes());
    add_to_rows(device_.facts().bias_for_host(made), value);
    report.bytes_out += value.size_bytes();
  }
  report.copy = copying_in + watch.lap();
  return report;
}

}  // namespace triga::bridge
