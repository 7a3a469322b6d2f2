#include "placement/verify/attention_error.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <vector>

#include "placement/verify/rounding.h"
#include "placement/verify/sample.h"

namespace triga::verify {
namespace {

// Twice: the reference rounds too, and may not round the same way.
void add_cache_rounding(Uncertain& cached, DType dtype) {
  const Precision precision = dtype == DType::kF32   ? Precision::kF32
                              : dtype == DType::kF16 ? Precision::kF16
                                                     : Precision::kInt8Blocks;
  for (size_t t = 0; t < cached.value.rows(); ++t) {
    add_rounding(cached.value.row(t), precision, cached.variance.row(t));
    add_rounding(cached.value.row(t), precision, cached.variance.row(t));
  }
}

// A sequence's keys or values, by slot: its memory, and then those rows of what the node is given. `slots`
// comes with the memory, and must outlive the result.
Uncertain cached_in(Matrix& slots, const Uncertain& made, SlotRange rows, Precision inputs, DType dtype) {
  Uncertain held{slots, Matrix(slots.rows(), slots.width)};
  for (size_t slot = 0; slot < slots.rows(); ++slot)
    add_rounding(slots.row(slot), inputs, held.variance.row(slot));
  for (size_t row = rows.begin; row < rows.end; ++row) {
    std::ranges::copy(made.value.row(row), std::back_inserter(slots.values));
    std::ranges::copy(made.variance.row(row), std::back_inserter(held.variance.values));
  }
  add_cache_rounding(held, dtype);
  return held;
}

struct Attention {
  const op::PagedAttention& op;
  const Uncertain& queries;
  const Uncertain& keys;
  const Uncertain& values;
  const Arithmetic& arithmetic;

  // seen_by(token) gives the rows of the keys and values that it sees.
  template <class Sight>
  void set_variances(std::span<const size_t> tokens, Sight seen_by, Oracle& oracle, Matrix& out) const {
    oracle.pool().parallel_for(tokens.size(), [&](size_t index, size_t) {
      const size_t token = tokens[index];
      std::ranges::fill(out.row(token), 0.0F);
      for (size_t head = 0; head < op.heads; ++head)
        add_variance(seen_by(token), token, head, out.row(token).subspan(head * op.head_dim, op.head_dim));
    });
  }

  // For one head of the token.
  void add_variance(SlotRange rows, size_t token, size_t head, std::span<float> out) const {
    const size_t size = op.head_dim;
    const size_t seen = rows.end - rows.begin;
    const size_t column = head / (op.heads / op.kv_heads) * size;
    const float* q = &queries.value.row(token)[head * size];
    const float* of_q = &queries.variance.row(token)[head * size];
    const auto cached = [&](const Matrix& matrix, size_t j) { return &matrix.row(rows.begin + j)[column]; };
    const float rounding = relative_variance(arithmetic.sums);
    const float per_term = rounding + summing_variance(arithmetic.sums, size) / 2;

    std::vector<float> shares(seen);
    std::vector<float> of_scores(seen);  // what is independent from key to key
    for (size_t j = 0; j < seen; ++j) {
      const float* k = cached(keys.value, j);
      const float* of_k = cached(keys.variance, j);
      float score = 0;
      float variance = 0;
      for (size_t i = 0; i < size; ++i) {
        score += q[i] * k[i];
        variance += square(q[i]) * (of_k[i] + per_term * square(k[i]));
      }
      shares[j] = score * op.scale;
      of_scores[j] = square(op.scale) * (variance + per_term * square(score)) + rounding;
    }
    const float highest = std::ranges::max(shares);
    float total = 0;
    for (float& share : shares) total += share = std::exp(std::max(share - highest, -30.0F));

    std::vector<float> mean_key(size);
    std::vector<float> result(size);
    for (size_t j = 0; j < seen; ++j) {
      shares[j] /= total;
      const float* k = cached(keys.value, j);
      const float* v = cached(values.value, j);
      for (size_t i = 0; i < size; ++i) mean_key[i] += shares[j] * k[i];
      for (size_t i = 0; i < size; ++i) result[i] += shares[j] * v[i];
    }

    // The query's error moves every score at once, so its effect is bounded by Cauchy-Schwarz: the spread of
    // those moves times the spread of the values.
    float query_moves = 0;
    std::vector<float> spread(size);
    std::vector<float> of_shares(seen);
    add_rounding(shares, std::min(arithmetic.inputs, Precision::kBF16), of_shares);
    const float summing = rounding + summing_variance(arithmetic.sums, seen);
    for (size_t j = 0; j < seen; ++j) {
      const float* k = cached(keys.value, j);
      const float* v = cached(values.value, j);
      const float* of_v = cached(values.variance, j);
      const float share = shares[j];
      for (size_t i = 0; i < size; ++i) query_moves += share * of_q[i] * square(k[i] - mean_key[i]);
      for (size_t i = 0; i < size; ++i) {
        const float distance = square(v[i] - result[i]);
        spread[i] += share * distance;
        out[i] += square(share) * (distance * of_scores[j] + of_v[i]) +
                  square(v[i]) * (of_shares[j] + share * summing);
      }
    }
    for (size_t i = 0; i < size; ++i) out[i] += square(op.scale) * query_moves * spread[i];
  }
};

}  // namespace

Matrix attention_variance(const op::PagedAttention& op, const Uncertain& queries, const Uncertain& keys,
                          const Uncertain& values, const Activations& activations,
                          const Arithmetic& arithmetic, Oracle& oracle) {
  Matrix out(queries.value.rows(), queries.value.width, INFINITY);
  for (size_t sequence = 0; sequence < activations.lengths.size(); ++sequence) {
    const SlotRange own{activations.first_token(sequence), activations.first_token(sequence + 1)};
    KeysAndValues slots = sample_memory(op, activations, sequence);
    const size_t before = slots.keys.rows();
    const auto cached = [&](Matrix& memory, const Uncertain& made) {
      return cached_in(memory, made, own, arithmetic.inputs, oracle.kv_format().dtype);
    };
    const SlotRange span = activations.two_way_of(sequence);
    const BatchSequence whole{.two_way = {before + span.begin, before + span.end}, .given_slots = before};
    Attention{op, queries, cached(slots.keys, keys), cached(slots.values, values), arithmetic}.set_variances(
        activations.judged_tokens(sequence),
        [&](size_t token) { return whole.seen(op, before + token - own.begin); }, oracle, out);
  }
  return out;
}

Matrix attention_variance(const op::DenseAttention& op, const Uncertain& queries, const Uncertain& keys,
                          const Uncertain& values, const Activations& activations,
                          const Arithmetic& arithmetic, Oracle& oracle) {
  Matrix out(queries.value.rows(), queries.value.width, INFINITY);
  for (size_t sequence = 0; sequence < activations.lengths.size(); ++sequence) {
    const SlotRange all{activations.first_token(sequence), activations.first_token(sequence + 1)};
    Attention{as_reader_of_memory(op, activations.lengths[sequence]), queries, keys, values, arithmetic}
        .set_variances(activations.judged_tokens(sequence), [&](size_t) { return all; }, oracle, out);
  }
  return out;
}

}  // namespace triga::verify
