#include "devices/gpu/segment_plan.h"

#include <algorithm>

#include "devices/gpu/draws.h"
#include "devices/gpu/expert_plan.h"
#include "devices/gpu/kernels/rows.h"
#include "devices/gpu/kv_store.h"
#include "devices/gpu/tuning.h"
#include "devices/gpu/weights.h"
#include "graph/memory_plan.h"

namespace triga::gpu {
namespace {

constexpr size_t kMostPassTokens = 4096;
constexpr size_t kMostDenseBytes = 96 * kMiB;
// Passes are halved until the scratch, with what the weights take beyond their files, is this small.
constexpr size_t kMostExtraBytes = 592 * kMiB;
constexpr size_t kLeastHalvedTokens = 256;

Capacity capacity_of(const Graph& graph, Segment segment, const CompileOptions& options) {
  const size_t tokens =
      std::clamp<size_t>(options.step_tokens, 1, options.batch_invariant ? kInvariantRows : kMostPassTokens);
  const bool has_outputs = std::ranges::count(std::span(graph.nodes).subspan(segment.begin, segment.size()),
                                              Rows::kOutputs, &Node::rows) != 0;
  const size_t merged = graph.merged_rows();
  const size_t outputs = std::max(options.step_outputs, merged > 1 ? tokens / merged : 1);
  return {tokens, has_outputs ? std::min(outputs, tokens) : tokens};
}

// The values that a step other than a projection can read as unfinished products.
std::vector<Value> sources_of(const Graph& graph, const Step& step) {
  std::vector<Value> values;
  if (const auto* attention = std::get_if<Attention>(&step.fused)) {
    for (const Attention::Heads& heads : attention->heads) values.push_back(heads.input);
  } else if (const auto* convolution = std::get_if<Convolution>(&step.fused)) {
    for (const auto& value : {std::optional(convolution->input), convolution->before, convolution->after}) {
      if (value) values.push_back(*value);
    }
  } else if (std::holds_alternative<Norm>(step.fused)) {
    const Node& norm = graph.nodes[step.nodes.begin];
    if (norm_of(norm.op).value_or(NormShape{}).size == norm.width) values = norm.inputs;
  }
  return values;
}

// The values of `step` that `next` can take.
std::vector<Value> offered(const Graph& graph, const Step& step, const Step& next) {
  const auto* made = std::get_if<Projection>(&step.fused);
  if (const auto* taker = std::get_if<Projection>(&next.fused)) {
    const bool offers = made != nullptr ? made->has_ending() && !made->residual
                                        : std::holds_alternative<Attention>(step.fused);
    if (offers && taker->input == step.last() && taker->residual != step.last()) return {step.last()};
  }
  if (made == nullptr || made->has_ending()) return {};
  std::vector<Value> values = sources_of(graph, next);
  std::erase_if(values, [&](Value value) { return !made->linears.contains(value.node); });
  return values;
}

// The most that any step needs of each kind of memory.
struct Needs {
  size_t products = 0;
  size_t narrow = 0;
  size_t spill = 0;
  size_t dense = 0;
  size_t queries = 0;
  size_t dense_kv = 0;
  size_t normed_row = 0;
  size_t gathered = 0;
  size_t partials = 0;
};

void raise(size_t& need, size_t to) { need = std::max(need, to); }

void add_needs(const Card& card, const Graph& graph, const Step& step, SegmentPlan& plan, Needs& needs) {
  const Node& first = graph.nodes[step.nodes.begin];
  const Node& last = graph[step.last()];
  const size_t rows = plan.capacity.count(last.rows);
  const auto keep_rows = [&](size_t width, size_t count) {
    if (row_shared_bytes(width) > card.shared_bytes)
      raise(needs.spill, count * round_up(width, 4) * sizeof(float));
  };
  if (const auto* projection = std::get_if<Projection>(&step.fused)) {
    const size_t width = graph[projection->input].width;
    size_t products = 0;
    size_t dense = 0;
    for (size_t node = projection->linears.begin; node < projection->linears.end; ++node) {
      const Weight& weight = *graph.nodes[node].weight();
      const size_t tiles = shape_of(weight).tiles();
      products += most_product_floats(tiles, rows, plan.planned_rows) * sizeof(float);
      const Form form = form_of(weight).value_or(Form::kF16);
      if (plan.invariant || !card.has_mma || rows < least_blas_tokens(form)) continue;
      plan.least_blas_tokens = std::min(plan.least_blas_tokens, least_blas_tokens(form));
      if (form != Form::kF16) dense += tiles * kTileRows * narrow_pitch(width) * sizeof(uint16_t);
    }
    raise(needs.products, products);
    raise(needs.dense, std::min(dense, kMostDenseBytes));
    raise(needs.narrow, rows * narrow_pitch(width) * sizeof(uint16_t));
    if (std::holds_alternative<op::LayerNorm>(first.op)) raise(needs.normed_row, width * sizeof(float));
    keep_rows(width, rows);
  } else if (const auto norm = norm_of(first.op); norm && std::holds_alternative<Norm>(step.fused)) {
    keep_rows(norm->size, rows * last.width / norm->size);
  } else if (const auto* mixture = std::get_if<op::MixExperts>(&first.op)) {
    for (size_t tokens = 1; tokens <= rows; ++tokens) {  // fewer may be run in a way that takes more
      const ExpertPlan experts(card, *mixture, tokens, plan.invariant);
      raise(needs.products, experts.bytes);
      raise(needs.gathered, experts.gathered_bytes);
    }
  } else if (std::holds_alternative<op::DenseAttention>(last.op)) {
    const op::PagedAttention op = attention_of(last.op).value_or(op::PagedAttention{});
    raise(needs.queries, rows * last.width * sizeof(float));
    raise(needs.dense_kv, kv_bytes(op, {dense_kv_dtype(card, op.head_dim), 1}, rows));
  } else if (const auto* op = std::get_if<op::PagedAttention>(&last.op)) {
    raise(needs.queries, rows * last.width * sizeof(float));
    raise(needs.partials, most_split_blocks(card, op->kv_heads, op->heads / op->kv_heads, plan.invariant) *
                              kShortRun * partial_floats(as_int(op->head_dim)) * sizeof(float));
  }
}

void place_values(const Graph& graph, Segment segment, SegmentPlan& plan, BufferPlan& memory) {
  std::vector<Segment> runs;
  std::vector<size_t> rows(graph.nodes.size());
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    runs.push_back(step.nodes);
    if (index + 1 < plan.steps.size()) {
      for (const Value value : offered(graph, step, plan.steps[index + 1]))
        plan.is_handed_on[value.node] = graph[value].readers.size() == 1;
    }
    for (size_t node = step.nodes.begin; node < step.nodes.end; ++node) {
      const bool is_small = plan.is_handed_on[node] && std::holds_alternative<Projection>(step.fused);
      rows[node] = is_small ? 1 : plan.capacity.count(graph.nodes[node].rows);
      if (graph.escapes({node}, segment)) plan.escaping.push_back({node});
      for (const Value input : graph.nodes[node].inputs) {
        if (!segment.contains(input.node) && std::ranges::count(plan.entering, input) == 0)
          plan.entering.push_back(input);
      }
    }
  }
  const MemoryPlan inner = plan_memory(graph, runs, rows);
  const size_t start = memory.add(inner.size * sizeof(float));
  for (size_t node = segment.begin; node < segment.end; ++node)
    plan.values[node] = start + inner.offsets[node].value_or(0) * sizeof(float);
  for (const std::vector<Value>* boundary : {&plan.entering, &plan.escaping}) {
    for (const Value value : *boundary)
      plan.values[value.node] =
          memory.add(plan.capacity.count(graph[value].rows) * graph[value].width * sizeof(float));
  }
}

void lay_out(const Card& card, const Graph& graph, Segment segment, SegmentPlan& plan) {
  plan.entering.clear();
  plan.escaping.clear();
  plan.least_blas_tokens = SIZE_MAX;
  BufferPlan memory;
  place_values(graph, segment, plan, memory);
  Needs needs;
  for (const Step& step : plan.steps) add_needs(card, graph, step, plan, needs);
  plan.products = memory.add(needs.products);
  plan.narrow = memory.add(needs.narrow);
  plan.token_factors = memory.add(plan.capacity.tokens * sizeof(float));
  plan.spill = memory.add(needs.spill);
  plan.dense_bytes = needs.dense;
  // Each lasts for one step.
  BufferPlan attention;
  attention.add(needs.queries);
  const size_t dense_kv = attention.add(needs.dense_kv);
  plan.dense = plan.queries = plan.gathered = plan.normed_row =
      memory.add(std::max({needs.dense, attention.size(), needs.gathered, needs.normed_row}));
  plan.dense_kv = plan.queries + dense_kv;
  plan.blas_workspace = memory.add(plan.least_blas_tokens != SIZE_MAX ? Blas::kWorkspaceBytes : 0);
  plan.partials = memory.add(needs.partials);
  plan.draw_scratch = memory.add(plan.draws_tokens ? draw_scratch_bytes(plan.capacity.outputs) : 0);
  plan.bytes = memory.size();
}

// A zero point takes 16 bits on the card, and rows are padded.
size_t weights_growth(const Graph& graph, Segment segment) {
  size_t stored = 0;
  size_t packed = 0;
  for (const Node& node : std::span(graph.nodes).subspan(segment.begin, segment.size())) {
    for (const Weight* weight : node.weights()) {
      stored += weight->bytes();
      packed += packed_bytes(*weight);
    }
  }
  return packed - std::min(packed, stored);
}

}  // namespace

size_t narrow_pitch(size_t width) { return round_up(width, kMostChunkColumns); }

size_t row_shared_bytes(size_t width) { return RowArgs::kSharedBytes + round_up(width, 4) * sizeof(float); }

SegmentPlan::SegmentPlan(const Card& card, const Graph& graph, Segment segment, const CompileOptions& options)
    : invariant(options.batch_invariant),
      planned_rows(invariant ? std::optional(invariant_product_rows(graph)) : std::nullopt),
      capacity(capacity_of(graph, segment, options)),
      steps(fuse(graph, segment, options.fuse)),
      draws_tokens(segment.contains(graph.result().node) && graph[graph.result()].rows == Rows::kOutputs &&
                   graph.merged_rows() == 1),
      is_handed_on(graph.nodes.size()),
      values(graph.nodes.size()) {
  const size_t growth = weights_growth(graph, segment);
  lay_out(card, graph, segment, *this);
  // Where the weights alone are past the limit, short passes would cost speed and gain little.
  while (growth < kMostExtraBytes && bytes + growth > kMostExtraBytes &&
         capacity.tokens / 2 >= kLeastHalvedTokens) {
    capacity.tokens /= 2;
    capacity.outputs = std::min(capacity.outputs, capacity.tokens);
    lay_out(card, graph, segment, *this);
  }
}

SegmentPlan SegmentPlan::enlarged(const Card& card, const Graph& graph, Capacity room) const {
  SegmentPlan plan = *this;
  plan.capacity = room;
  lay_out(card, graph, {steps.front().nodes.begin, steps.back().nodes.end}, plan);
  return plan;
}

}  // namespace triga::gpu
