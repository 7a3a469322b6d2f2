#include <numbers>

#include "devices/gpu/encoder.h"
#include "devices/gpu/kv_store.h"

namespace triga::gpu {

HeadInput Encoder::head_input(Source source, std::optional<Value> norm, std::optional<Value> rope) const {
  HeadInput input{source};
  if (norm) {
    input.norm_scale = parameters_.floats(*norm);
    input.epsilon = std::get<op::RmsNorm>(graph_[*norm].op).epsilon;
  }
  if (rope) {
    const Value angles = graph_[*rope].inputs[1];
    input.angles = memory_of(angles);
    input.pairs = as_int(graph_[angles].width / 2);
    input.interleaved = std::get<op::Rope>(graph_[*rope].op).interleaved;
  }
  return input;
}

void Encoder::attend(const Step& step, const Attention& attention) {
  const Card& card = context_.card();
  const Value result = step.last();
  const Node& node = graph_[result];
  const bool is_dense = std::holds_alternative<op::DenseAttention>(node.op);
  const op::PagedAttention op = attention_of(node.op).value_or(op::PagedAttention{});
  const KvPool pool = is_dense ? pool_at(scratch<char>(plan_.dense_kv), op,
                                         {dense_kv_dtype(card, op.head_dim), 1}, pass_.tokens)
                               : static_cast<const GpuKvStore&>(*memory_.kv[op.part]).pool(op);
  const Spans& own = pass_.spans_for(op);
  const bool on_tensor_cores = uses_tensor_cores(card, pool);

  HeadArgs heads{{},
                 as_int(op.heads),
                 pool,
                 is_dense ? nullptr : own.rows,
                 pass_.blocks,
                 scratch<void>(plan_.queries),
                 on_tensor_cores};
  AttentionArgs args{.pool = pool,
                     .blocks = pass_.blocks,
                     .group = as_int(op.heads / op.kv_heads),
                     .window = op.reads_memory ? 0 : as_int(std::min<size_t>(op.window, INT32_MAX)),
                     .first_seen = op.reads_memory ? 0 : as_int(op.memory_slots),
                     .reads_memory = op.reads_memory,
                     .memory_slots = as_int(op.memory_slots),
                     .scale = op.scale * std::numbers::log2e_v<float>,
                     .partials = scratch<float>(plan_.partials),
                     .counters = context_.counters(),
                     .result = memory_of(result)};
  for (size_t kind = 0; kind < attention.heads.size(); ++kind) {
    const auto& [input, norm, rope] = attention.heads[kind];
    heads.inputs[kind] = args.inputs[kind] = head_input(take(input), norm, rope);
  }
  flush();
  // The decode kernel can finish the heads itself, if the last token that a row sees is its own.
  if (!on_tensor_cores || !pass_.is_decode || plan_.invariant || is_dense || op.reads_memory) {
    launch(head_kernel(pool.head_dim), head_shape(heads, pass_.tokens), heads);
    args.queries = heads.queries;
  }

  // A mean of F16 values needs no shift of its range, so the next product can take it as it is.
  if (plan_.is_handed_on[result.node] && on_tensor_cores && pass_.tokens > 1 && !plan_.invariant &&
      node.width == narrow_pitch(node.width)) {
    const Weight* next = graph_.nodes[node.readers[0]].weight();
    if (next != nullptr && column_order(*next).empty()) {
      args.narrow = scratch<uint16_t>(plan_.narrow);
      narrowed_ = result;
    }
  }

  if (is_dense) {
    // Never by the kernels for one row, which split the context and need room for partial results.
    attend_to_spans(args, pass_.dense_spans, std::max<size_t>(pass_.longest_sequence, 2));
  } else {
    attend_to_spans(args, own.long_spans, pass_.longest);
    attend_to_spans(args, own.short_spans, 1);
  }
}

void Encoder::attend_to_spans(AttentionArgs args, std::span<const Span> spans, size_t longest) {
  // An invariant plan has partial results for so many rows. A grid's third side is bounded too.
  const size_t most = plan_.invariant ? kInvariantRows : 65535;
  for (size_t first = 0; first < spans.size(); first += most) {
    const AttentionPlan plan = plan_attention(context_.card(), args.pool, args.group,
                                              std::min(most, spans.size() - first), longest, plan_.invariant);
    args.spans = spans.data() + first;
    args.splits = as_int(plan.splits);
    args.least_split = as_int(plan.least_split);
    launch(plan.kernel, plan.shape, args);
  }
}

}  // namespace triga::gpu
