#include "graph/work.h"

#include <algorithm>
#include <cmath>

namespace triga {
namespace {

Work product_work(const Weight& weight, uint64_t rows, uint64_t bytes) {
  Work work{.weight_bytes = bytes};
  uint64_t& operations = is_quantized(weight.dtype)     ? work.int8_operations
                         : weight.dtype == DType::kBF16 ? work.bf16_operations
                                                        : work.f32_operations;
  operations = 2 * rows * weight.rows() * weight.columns();
  return work;
}

Work experts_work(const op::MixExperts& mix, uint64_t rows) {
  const auto experts = static_cast<double>(mix.experts.size());
  const double left_out = std::pow(1 - static_cast<double>(mix.chosen) / experts, static_cast<double>(rows));
  const auto read = static_cast<uint64_t>(std::llround(experts * (1 - left_out)));
  Work work;
  for (const Weight* weight : {&mix.experts[0].gate, &mix.experts[0].up, &mix.experts[0].down})
    work += product_work(*weight, rows * mix.chosen, read * weight->bytes());
  return work;
}

// The state is read and written once for each sequence.
Work recurrent_work(StatePart state, const Batch& batch, uint64_t row_operations) {
  return {.kv_bytes = 2 * batch.sequences.size() * state.floats * sizeof(float),
          .f32_operations = batch.tokens() * row_operations};
}

Work attention_work(const op::PagedAttention& attention, const Batch& batch, DType kv_dtype) {
  uint64_t slots = 0;  // seen by any token
  uint64_t pairs = 0;  // of a token and a slot that it sees
  for (const BatchSequence& sequence : batch.sequences) {
    const size_t end = sequence.cached + sequence.rows;
    slots += sequence.seen(attention, end - 1).end - sequence.seen(attention, sequence.cached).begin;
    for (size_t slot = sequence.cached; slot < end; ++slot) {
      const SlotRange seen = sequence.seen(attention, slot);
      pairs += seen.end - seen.begin;
    }
  }
  // Once for the keys, and once for the values.
  return {.kv_bytes = 2 * slots * byte_size(kv_dtype, attention.kv_heads * attention.head_dim),
          .f32_operations = 2 * (2 * pairs * attention.heads * attention.head_dim)};
}

Work dense_attention_work(const op::DenseAttention& attention, const Batch& batch) {
  uint64_t pairs = 0;
  for (const BatchSequence& sequence : batch.sequences) pairs += uint64_t{sequence.rows} * sequence.rows;
  return {.f32_operations = 2 * (2 * pairs * attention.heads * attention.head_dim)};
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  weight_bytes += other.weight_bytes;
  kv_bytes += other.kv_bytes;
  int8_operations += other.int8_operations;
  bf16_operations += other.bf16_operations;
  f32_operations += other.f32_operations;
  return *this;
}

Work work_of(const Node& node, const Batch& batch, DType kv_dtype) {
  const size_t rows = batch.count(node.rows);
  if (rows == 0) return {};
  if (const auto* linear = std::get_if<op::Linear>(&node.op))
    return product_work(linear->weight, rows, linear->weight.bytes() + linear->bias.size() * sizeof(float));
  if (const auto* mix = std::get_if<op::MixExperts>(&node.op)) return experts_work(*mix, rows);
  if (const auto* conv = std::get_if<op::ShortConv>(&node.op))
    return recurrent_work(conv->state(), batch, 2 * conv->weights.size());
  // For each value of S: its decay, and a multiply-add each to read, update and read it again.
  if (const auto* rule = std::get_if<op::DeltaRule>(&node.op))
    return recurrent_work(rule->state(), batch, 7 * rule->state().floats);
  if (const auto* attention = std::get_if<op::PagedAttention>(&node.op))
    return attention_work(*attention, batch, kv_dtype);
  if (const auto* attention = std::get_if<op::DenseAttention>(&node.op))
    return dense_attention_work(*attention, batch);
  if (const auto* embed = std::get_if<op::Embed>(&node.op))
    return {.weight_bytes = rows * embed->table.row_bytes()};
  if (const auto* norm = std::get_if<op::RmsNorm>(&node.op))
    return {.weight_bytes = norm->scale.size() * sizeof(float)};
  return {};
}

}  // namespace triga
