#include "devices/reference/reference_ops.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "base/float16.h"
#include "base/quantize.h"

namespace triga::reference {
namespace {

double dot(const float* a, const float* b, size_t size) {
  double sum = 0;
  for (size_t i = 0; i < size; ++i) sum += double{a[i]} * b[i];
  return sum;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double gelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }
double gelu_tanh(double x) {
  return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

// Calls `take(x's row, the weight's row, their product)` for each pair.
template <class Take>
void multiply(const Weight& weight, const HostMatrix& x, Take take) {
  constexpr size_t kRowsAtOnce = 16;  // of weights that a file holds transposed, one alone is slow to read
  std::vector<float> rows;
  for (size_t i = 0; i < weight.rows(); ++i) {
    if (i % kRowsAtOnce == 0) {
      rows.resize(std::min(kRowsAtOnce, weight.rows() - i) * x.width);
      weight.read_values(i, rows);
    }
    for (size_t t = 0; t < x.rows; ++t) take(t, i, dot(x.row(t), &rows[i % kRowsAtOnce * x.width], x.width));
  }
}

// By expert; 0 for one that is not chosen. All are NaN if a score is.
std::vector<double> expert_shares(const op::MixExperts& op, std::span<const float> scores) {
  std::vector<double> shares(scores.size());
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    std::ranges::fill(shares, NAN);
    return shares;
  }
  std::vector<size_t> ranked(scores.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::sort(ranked, {}, [&](size_t expert) { return std::pair(-scores[expert], expert); });
  const auto weight = [&](size_t rank) { return std::exp(double{scores[ranked[rank]]} - scores[ranked[0]]); };
  double total = 0;
  for (size_t rank = 0; rank < (op.renormalise ? op.chosen : ranked.size()); ++rank) total += weight(rank);
  for (size_t rank = 0; rank < op.chosen; ++rank) shares[ranked[rank]] = weight(rank) / total;
  return shares;
}

// One token of one value head. state: [key_dim, value_dim]
void apply_delta_rule(const op::DeltaRule& op, size_t head, const float* qkv, double a, double b,
                      float* state, float* result) {
  const float* q = qkv + op.key_head(head) * op.key_dim;
  const float* k = q + op.key_heads * op.key_dim;
  const float* v = qkv + 2 * op.key_heads * op.key_dim + head * op.value_dim;
  const double q_length = std::sqrt(dot(q, q, op.key_dim) + op::DeltaRule::kEpsilon);
  const double k_length = std::sqrt(dot(k, k, op.key_dim) + op::DeltaRule::kEpsilon);
  const double decay = std::exp(op.decay_rate[head] * softplus(a + op.decay_bias[head]));
  for (size_t j = 0; j < op.value_dim; ++j) {
    double recalled = 0;
    for (size_t i = 0; i < op.key_dim; ++i) recalled += decay * state[i * op.value_dim + j] * k[i] / k_length;
    const double delta = (v[j] - recalled) * sigmoid(b);
    double sum = 0;
    for (size_t i = 0; i < op.key_dim; ++i) {
      float& held = state[i * op.value_dim + j];
      held = static_cast<float>(decay * held + k[i] / k_length * delta);
      sum += double{held} * q[i] / q_length;
    }
    result[j] = static_cast<float>(sum / std::sqrt(static_cast<double>(op.key_dim)));
  }
}

class CachedSequence {
 public:
  enum Part { kKey, kValue };

  CachedSequence(const HostKvStore& store, const op::PagedAttention& op, std::span<const uint32_t> blocks)
      : first_block_(store.first_block(op)),
        block_stride_(store.block_stride()),
        format_(store.format()),
        blocks_(blocks),
        width_(op.kv_heads * op.head_dim) {}

  void write(size_t slot, Part part, const float* values) const {
    std::byte* row = address(slot, part, 0);
    if (format_.dtype == DType::kF32) {
      std::memcpy(row, values, width_ * sizeof(float));
    } else if (format_.dtype == DType::kF16) {
      std::transform(values, values + width_, reinterpret_cast<uint16_t*>(row), float_to_f16);
    } else if (!quantize(format_.dtype, {values, width_}, row)) {
      std::memset(row, 0xff, byte_size(format_.dtype, width_));  // scales of NaN
    }
  }

  void read(size_t slot, Part part, size_t first_column, std::span<float> values) const {
    dequantize(format_.dtype, address(slot, part, first_column), values);
  }

 private:
  std::byte* address(size_t slot, Part part, size_t column) const {
    const size_t block = blocks_[slot / format_.block_tokens];
    const size_t row = slot % format_.block_tokens * 2 + part;
    return first_block_ + block * block_stride_ + byte_size(format_.dtype, row * width_ + column);
  }

  std::byte* first_block_;
  size_t block_stride_;
  KvFormat format_;
  std::span<const uint32_t> blocks_;
  size_t width_;
};

// One head of one row. `read(index, part, values)` gives a key or a value of that head.
template <class Read>
void attend(const float* query, size_t head_dim, float scale, SlotRange seen, Read read, float* result) {
  std::vector<float> other(head_dim);
  std::vector<double> scores;
  for (size_t index = seen.begin; index < seen.end; ++index) {
    read(index, CachedSequence::kKey, std::span(other));
    scores.push_back(dot(query, other.data(), head_dim) * scale);
  }
  const double highest = std::ranges::max(scores);

  double total = 0;
  std::vector<double> sums(head_dim);
  for (size_t index = seen.begin; index < seen.end; ++index) {
    const double share = std::exp(scores[index - seen.begin] - highest);
    total += share;
    read(index, CachedSequence::kValue, std::span(other));
    for (size_t i = 0; i < head_dim; ++i) sums[i] += share * other[i];
  }
  for (size_t i = 0; i < head_dim; ++i) result[i] = static_cast<float>(sums[i] / total);
}

struct Evaluator {
  const Batch& batch;
  const HostValues& values;
  std::vector<HostMatrix> in;
  HostMatrix out;

  void operator()(const op::Input&) const { TRIGA_CHECK(false); }

  void operator()(const op::Embed& op) const {
    for (size_t t = 0; t < out.rows; ++t)
      op.table.read_values(batch.table_row(t, op), {out.row(t), out.width});
  }

  void operator()(const op::Linear& op) const {
    multiply(op.weight, in[0], [&](size_t t, size_t i, double product) {
      out.row(t)[i] = static_cast<float>(product + (op.bias.empty() ? 0 : op.bias[i]));
    });
  }

  void operator()(const op::RmsNorm& op) const {
    const size_t size = op.scale.size();
    for (size_t at = 0; at < out.rows * out.width; at += size) {
      const float* x = in[0].data + at;
      const double rms = std::sqrt(dot(x, x, size) / static_cast<double>(size) + op.epsilon);
      for (size_t i = 0; i < size; ++i) out.data[at + i] = static_cast<float>(x[i] / rms * op.scale[i]);
    }
  }

  void operator()(const op::LayerNorm& op) const {
    const auto size = static_cast<double>(out.width);
    for (size_t t = 0; t < out.rows; ++t) {
      const std::span<const float> x(in[0].row(t), out.width);
      const double mean = std::accumulate(x.begin(), x.end(), 0.0) / size;
      double squares = 0;
      for (const float value : x) squares += (value - mean) * (value - mean);
      const double deviation = std::sqrt(squares / size + op.epsilon);
      for (size_t i = 0; i < out.width; ++i)
        out.row(t)[i] = static_cast<float>((x[i] - mean) / deviation * op.scale[i] + op.bias[i]);
    }
  }

  void operator()(const op::RopeAngles& op) const {
    const size_t pairs = op.frequencies.size();
    for (size_t t = 0; t < out.rows; ++t) {
      for (size_t i = 0; i < pairs; ++i) {
        const double angle = static_cast<float>(batch.position(t, op, i)) * op.frequencies[i];
        out.row(t)[i] = static_cast<float>(std::cos(angle) * op.magnitude);
        out.row(t)[pairs + i] = static_cast<float>(std::sin(angle) * op.magnitude);
      }
    }
  }

  void operator()(const op::Rope& op) const {
    const size_t pairs = in[1].width / 2;
    std::copy_n(in[0].data, out.rows * out.width, out.data);
    for (size_t t = 0; t < out.rows; ++t) {
      for (size_t head = 0; head < out.width; head += op.head_dim) {
        for (size_t i = 0; i < pairs; ++i) {
          float& x = out.row(t)[head + (op.interleaved ? 2 * i : i)];
          float& y = out.row(t)[head + (op.interleaved ? 2 * i + 1 : pairs + i)];
          const double cos = in[1].row(t)[i];
          const double sin = in[1].row(t)[pairs + i];
          const double turned_x = x * cos - y * sin;
          y = static_cast<float>(y * cos + x * sin);
          x = static_cast<float>(turned_x);
        }
      }
    }
  }

  void operator()(const op::PagedAttention& op) const {
    for (const BatchSequence& sequence : batch.sequences) {
      const CachedSequence cache(values.kv(op), op, sequence.blocks_for(op));
      for (size_t i = 0; i < sequence.rows; ++i) {
        cache.write(sequence.cached + i, CachedSequence::kKey, in[1].row(sequence.first_row + i));
        cache.write(sequence.cached + i, CachedSequence::kValue, in[2].row(sequence.first_row + i));
      }
      for (size_t head = 0; head < op.heads; ++head) {
        const auto read = [&](size_t slot, CachedSequence::Part part, std::span<float> into) {
          cache.read(slot, part, head / (op.heads / op.kv_heads) * op.head_dim, into);
        };
        for (size_t i = 0; i < sequence.rows; ++i) {
          const size_t at = (sequence.first_row + i) * out.width + head * op.head_dim;
          attend(in[0].data + at, op.head_dim, op.scale, sequence.seen(op, sequence.cached + i), read,
                 out.data + at);
        }
      }
    }
  }

  void operator()(const op::DenseAttention& op) const {
    for (const BatchSequence& sequence : batch.sequences) {
      const SlotRange rows{sequence.first_row, sequence.first_row + sequence.rows};
      for (size_t column = 0; column < out.width; column += op.head_dim) {
        const auto read = [&](size_t row, CachedSequence::Part part, std::span<float> into) {
          std::copy_n(in[1 + part].row(row) + column, op.head_dim, into.begin());
        };
        for (size_t t = rows.begin; t < rows.end; ++t)
          attend(in[0].row(t) + column, op.head_dim, op.scale, rows, read, out.row(t) + column);
      }
    }
  }

  // The slot that the sequence's state ends in, holding the state that it starts with.
  float* begin_state(const StatePart& part, const BatchSequence& sequence) const {
    float* state = values.state(part, sequence.state_to);
    if (sequence.cached == 0) {
      std::fill_n(state, part.floats, 0.0F);
    } else if (sequence.state_from != sequence.state_to) {
      std::copy_n(values.state(part, sequence.state_from), part.floats, state);
    }
    return state;
  }

  void operator()(const op::ShortConv& op) const {
    const size_t own = (op.taps - 1) * out.width;
    for (const BatchSequence& sequence : batch.sequences) {
      float* earlier = begin_state(op.state(), sequence);
      for (size_t t = sequence.first_row; t < sequence.first_row + sequence.rows; ++t) {
        for (size_t i = 0; i < out.width; ++i) {
          double sum = double{op.weights[own + i]} * in[0].row(t)[i] + (op.bias.empty() ? 0 : op.bias[i]);
          for (size_t at = i; at < own; at += out.width) sum += double{op.weights[at]} * earlier[at];
          out.row(t)[i] = static_cast<float>(op.silu ? silu(sum) : sum);
        }
        std::copy_n(in[0].row(t), out.width, std::copy(earlier + out.width, earlier + own, earlier));
      }
    }
  }

  void operator()(const op::DeltaRule& op) const {
    for (const BatchSequence& sequence : batch.sequences) {
      float* state = begin_state(op.state(), sequence);
      for (size_t t = sequence.first_row; t < sequence.first_row + sequence.rows; ++t) {
        for (size_t head = 0; head < op.value_heads; ++head) {
          apply_delta_rule(op, head, in[0].row(t), in[1].row(t)[head], in[2].row(t)[head],
                           state + head * op.key_dim * op.value_dim, out.row(t) + head * op.value_dim);
        }
      }
    }
  }

  void operator()(const op::MixExperts& op) const {
    std::vector<std::vector<double>> shares;  // [rows, experts]
    shares.reserve(out.rows);
    for (size_t t = 0; t < out.rows; ++t) shares.push_back(expert_shares(op, {in[1].row(t), in[1].width}));
    std::vector<double> sums(out.rows * out.width);
    for (size_t e = 0; e < op.experts.size(); ++e) {
      std::vector<size_t> tokens;
      std::vector<float> rows;
      for (size_t t = 0; t < out.rows; ++t) {
        if (shares[t][e] == 0) continue;
        tokens.push_back(t);
        rows.insert(rows.end(), in[0].row(t), in[0].row(t + 1));
      }
      if (tokens.empty()) continue;
      std::vector<float> inner(tokens.size() * op.inner());
      const HostMatrix x{rows.data(), tokens.size(), out.width};
      const HostMatrix gated{inner.data(), tokens.size(), op.inner()};
      multiply(op.experts[e].gate, x,
               [&](size_t t, size_t i, double gate) { gated.row(t)[i] = static_cast<float>(silu(gate)); });
      multiply(op.experts[e].up, x, [&](size_t t, size_t i, double up) {
        gated.row(t)[i] = static_cast<float>(gated.row(t)[i] * up);
      });
      multiply(op.experts[e].down, gated, [&](size_t t, size_t i, double down) {
        sums[tokens[t] * out.width + i] += shares[tokens[t]][e] * down;
      });
    }
    std::ranges::transform(sums, out.data, [](double sum) { return static_cast<float>(sum); });
  }

  void gate_with(double (*activation)(double)) const {
    for (size_t i = 0; i < out.rows * out.width; ++i)
      out.data[i] = static_cast<float>(activation(in[0].data[i]) * in[1].data[i]);
  }

  void operator()(const op::SwiGlu&) const { gate_with(silu); }
  void operator()(const op::GeGlu&) const { gate_with(gelu_tanh); }
  void operator()(const op::SigmoidGate&) const { gate_with(sigmoid); }

  void apply(double (*activation)(double)) const {
    for (size_t i = 0; i < out.rows * out.width; ++i)
      out.data[i] = static_cast<float>(activation(in[0].data[i]));
  }

  void operator()(const op::Gelu&) const { apply(gelu); }
  void operator()(const op::GeluTanh&) const { apply(gelu_tanh); }

  void operator()(const op::Multiply&) const {
    for (size_t i = 0; i < out.rows * out.width; ++i) out.data[i] = in[0].data[i] * in[1].data[i];
  }

  void operator()(const op::Scale& op) const {
    for (size_t i = 0; i < out.rows * out.width; ++i) out.data[i] = in[0].data[i] * op.factor;
  }

  void operator()(const op::Slice& op) const {
    for (size_t run = 0; run < out.rows * out.width / op.count; ++run)
      std::copy_n(in[0].data + run * op.period + op.first, op.count, out.data + run * op.count);
  }

  void operator()(const op::Concat&) const {
    float* next = out.data;
    for (size_t t = 0; t < out.rows; ++t) {
      for (const HostMatrix& part : in) next = std::copy_n(part.row(t), part.width, next);
    }
  }

  void operator()(const op::MergeRows& op) const {
    for (size_t t = 0; t < out.rows; ++t) {
      const float* rows = in[0].row(batch.output_rows[t]);
      const size_t terms = op.average ? op.count : 1;
      for (size_t i = 0; i < out.width; ++i) {
        double sum = 0;
        for (size_t term = 0; term < terms; ++term) sum += rows[term * out.width + i];
        out.row(t)[i] = static_cast<float>(sum / static_cast<double>(terms));
      }
    }
  }

  void operator()(const op::Add&) const {
    for (size_t i = 0; i < out.rows * out.width; ++i) out.data[i] = in[0].data[i] + in[1].data[i];
  }

  void operator()(const op::SelectOutputs&) const {
    for (size_t i = 0; i < out.rows; ++i) std::copy_n(in[0].row(batch.output_rows[i]), out.width, out.row(i));
  }
};

}  // namespace

void ReferenceKvStore::read(const op::PagedAttention& part, const KvRange& range, float* keys,
                            float* values) {
  const CachedSequence cache(*this, part, range.blocks);
  const size_t width = part.kv_heads * part.head_dim;
  for (size_t i = 0; i < range.count; ++i) {
    cache.read(range.first + i, CachedSequence::kKey, 0, {keys + i * width, width});
    cache.read(range.first + i, CachedSequence::kValue, 0, {values + i * width, width});
  }
}

void ReferenceKvStore::write(const op::PagedAttention& part, const KvRange& range, const float* keys,
                             const float* values) {
  const CachedSequence cache(*this, part, range.blocks);
  const size_t width = part.kv_heads * part.head_dim;
  for (size_t i = 0; i < range.count; ++i) {
    cache.write(range.first + i, CachedSequence::kKey, keys + i * width);
    cache.write(range.first + i, CachedSequence::kValue, values + i * width);
  }
}

void evaluate(const Graph& graph, Value value, const Batch& batch, const HostValues& values) {
  Evaluator evaluator{batch, values, {}, values[value]};
  for (const Value input : graph[value].inputs) evaluator.in.push_back(values[input]);
  if (evaluator.out.rows != 0) std::visit(evaluator, graph[value].op);
}

}  // namespace triga::reference
