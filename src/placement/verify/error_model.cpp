#include "placement/verify/error_model.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "placement/verify/attention_error.h"
#include "placement/verify/experts_error.h"
#include "placement/verify/recurrent_error.h"
#include "placement/verify/rounding.h"

namespace triga::verify {
namespace {

float sum_of(std::span<const float> values) {
  float sum = 0;
  for (const float value : values) sum += value;
  return sum;
}

// Each adds to `out` all but the rounding of the result itself.
struct ErrorModel {
  const Graph& graph;
  const Node& node;
  const Activations& activations;
  const NodeValues& carried;
  const Arithmetic& arithmetic;
  Oracle& oracle;
  const Matrix& y;
  Matrix out;

  const Matrix& input(size_t index) const { return activations[node.inputs[index]]; }

  Uncertain uncertain(size_t index) const { return {input(index), input_variance(index)}; }

  Matrix inherited_variance(size_t index) const {
    const auto& inherited = carried[node.inputs[index].node];
    return inherited ? *inherited : Matrix(input(index).rows(), input(index).width);
  }

  Matrix input_variance(size_t index) const {
    const Matrix& x = input(index);
    Matrix variance = inherited_variance(index);
    for (size_t t = 0; t < x.rows(); ++t) add_rounding(x.row(t), arithmetic.inputs, variance.row(t));
    return variance;
  }

  // With grouped weights, inputs are rounded in the weights' order, and no scale serves two groups.
  Matrix input_variance(const Grouping& grouping) const {
    const Matrix& x = input(0);
    Matrix variance = inherited_variance(0);
    std::vector<float> values;
    std::vector<float> variances;
    for (size_t t = 0; t < x.rows(); ++t) {
      for (size_t first = 0; first < x.width; first += grouping.group_size) {
        values.resize(std::min(grouping.group_size, x.width - first));
        variances.assign(values.size(), 0);
        for (size_t i = 0; i < values.size(); ++i) values[i] = x.row(t)[grouping.column_at(first + i)];
        add_rounding(values, arithmetic.inputs, variances);
        for (size_t i = 0; i < values.size(); ++i)
          variance.row(t)[grouping.column_at(first + i)] += variances[i];
      }
    }
    return variance;
  }

  // An angle is a product in f32, so its error grows with it.
  void add_angle_error(const op::RopeAngles& op, Matrix& variance) const {
    for (size_t t = 0; t < variance.rows(); ++t) {
      for (size_t i = 0; i < variance.width; ++i) {
        const size_t pair = i % op.frequencies.size();
        const float angle = static_cast<float>(activations.position(t, op, pair)) * op.frequencies[pair];
        variance.row(t)[i] += square(op.magnitude) * (square(angle) * relative_variance(Precision::kF32) +
                                                      relative_variance(arithmetic.sums));
      }
    }
  }

  void operator()(const op::Input&) const { TRIGA_CHECK(false); }

  // A format with offsets dequantises by a difference, whose error goes with the row and not with the value.
  void operator()(const op::Embed&) {
    for (size_t t = 0; t < y.rows(); ++t) {
      const float mean_square = dot(y.row(t), y.row(t)) / static_cast<float>(y.width);
      std::ranges::fill(out.row(t), mean_square * relative_variance(arithmetic.weights));
      add_rounding(y.row(t), arithmetic.weights, out.row(t));
    }
  }

  void operator()(const op::Linear& op) {
    const Matrix& x = input(0);
    const size_t group = int8_group(arithmetic.weights, x.width);
    const size_t groups = group == 0 ? 1 : ceil_div(x.width, group);
    const auto part = [&](std::span<const float> row, size_t index) {
      return row.subspan(index * group, std::min(group, row.size() - index * group));
    };
    // A partial sum's mean square is at most about half of that of the terms and of the result together.
    const float summing = summing_variance(arithmetic.sums, x.width) / 2;
    const float per_term =
        relative_variance(arithmetic.weights) + relative_variance(arithmetic.sums) + summing;

    const bool follows_groups =
        op.weight.grouping() != nullptr && arithmetic.inputs == Precision::kInt8Blocks;
    // For each unit of a weight's square.
    Matrix per_weight = follows_groups ? input_variance(*op.weight.grouping()) : input_variance(0);
    Matrix energies(x.rows(), groups);  // of the inputs that meet each group of int8 weights
    std::vector<float> per_result(x.rows(), summing);
    for (size_t t = 0; t < x.rows(); ++t) {
      for (size_t i = 0; i < x.width; ++i) per_weight.row(t)[i] += per_term * square(x.row(t)[i]);
      for (size_t i = 0; i < groups; ++i) energies.row(t)[i] = dot(part(x.row(t), i), part(x.row(t), i));
      // An error that is carried in may be one of scale, as a norm's is, and that passes straight through.
      const auto& inherited = carried[node.inputs[0].node];
      if (const float energy = dot(x.row(t), x.row(t)); inherited && energy > 0)
        per_result[t] += sum_of(inherited->row(t)) / energy;
    }

    std::ranges::fill(out.values, INFINITY);
    oracle.for_sampled_rows(op.weight, [&](size_t first, size_t count) {
      std::vector<float> rows(count * x.width);
      op.weight.read_values(first, rows);
      std::vector<float> steps(groups);
      for (size_t column = first; column < first + count; ++column) {
        const std::span weights(&rows[(column - first) * x.width], x.width);
        for (size_t i = 0; i < groups; ++i) steps[i] = int8_variance(part(weights, i));
        for (float& weight : weights) weight *= weight;
        const float bias = op.bias.empty() ? 0 : op.bias[column];
        const float of_bias = square(bias) * (relative_variance(arithmetic.inputs) + per_term);
        for (size_t t = 0; t < x.rows(); ++t) {
          out.row(t)[column] = dot(weights, per_weight.row(t)) +
                               (group == 0 ? 0 : dot(steps, energies.row(t))) +
                               per_result[t] * square(y.row(t)[column] - bias) + of_bias;
        }
      }
    });
  }

  void operator()(const op::RmsNorm& op) {
    const Matrix variance = input_variance(0);
    const size_t size = op.scale.size();
    const float own = relative_variance(arithmetic.weights) + relative_variance(arithmetic.sums) +
                      summing_variance(arithmetic.sums, size) / 4;
    for (size_t at = 0; at < y.values.size(); at += size) {
      const auto x = std::span(input(0).values).subspan(at, size);
      const double total = dot(x, x) + static_cast<double>(size) * op.epsilon;
      double of_scale = 0;
      for (size_t i = 0; i < size; ++i) of_scale += square(x[i]) / total * variance.values[at + i] / total;
      for (size_t i = 0; i < size; ++i) {
        out.values[at + i] = static_cast<float>(square(op.scale[i]) * variance.values[at + i] * size / total +
                                                square(y.values[at + i]) * (of_scale + own));
      }
    }
  }

  // As RmsNorm, of the distances from a mean that has an error of its own.
  void operator()(const op::LayerNorm& op) {
    const Matrix variance = input_variance(0);
    const auto size = static_cast<float>(y.width);
    const float rounding = relative_variance(arithmetic.weights) + relative_variance(arithmetic.sums);
    const float summing = summing_variance(arithmetic.sums, y.width);
    for (size_t t = 0; t < y.rows(); ++t) {
      const auto x = input(0).row(t);
      const auto of_x = variance.row(t);
      const float mean = sum_of(x) / size;
      const float of_mean = (sum_of(of_x) + summing * dot(x, x) / 2) / square(size) +
                            square(mean) * (relative_variance(arithmetic.sums) + summing / 2);
      double total = size * op.epsilon;
      for (const float value : x) total += square(value - mean);
      double of_scale = rounding + summing / 4;
      for (size_t i = 0; i < y.width; ++i) of_scale += square(x[i] - mean) / total * of_x[i] / total;
      for (size_t i = 0; i < y.width; ++i) {
        out.row(t)[i] =
            static_cast<float>(square(op.scale[i]) * (of_x[i] + of_mean) * size / total +
                               square(y.row(t)[i] - op.bias[i]) * of_scale + square(op.bias[i]) * rounding);
      }
    }
  }

  void operator()(const op::RopeAngles& op) { add_angle_error(op, out); }

  void operator()(const op::Rope& op) {
    const Matrix variance = input_variance(0);
    Matrix of_angles = input_variance(1);
    // The device may work them out for itself.
    if (const auto* angles = std::get_if<op::RopeAngles>(&graph[node.inputs[1]].op))
      add_angle_error(*angles, of_angles);
    out = variance;
    const size_t pairs = of_angles.width / 2;
    for (size_t t = 0; t < y.rows(); ++t) {
      const auto x = input(0).row(t);
      for (size_t head = 0; head < y.width; head += op.head_dim) {
        for (size_t i = 0; i < pairs; ++i) {
          const size_t a = head + (op.interleaved ? 2 * i : i);
          const size_t b = a + (op.interleaved ? 1 : pairs);
          const float cos2 = square(input(1).row(t)[i]);
          const float sin2 = square(input(1).row(t)[pairs + i]);
          const float turning =
              (square(x[a]) + square(x[b])) * std::max(of_angles.row(t)[i], of_angles.row(t)[pairs + i]);
          out.row(t)[a] = cos2 * variance.row(t)[a] + sin2 * variance.row(t)[b] + turning;
          out.row(t)[b] = cos2 * variance.row(t)[b] + sin2 * variance.row(t)[a] + turning;
        }
      }
    }
  }

  void operator()(const op::PagedAttention& op) {
    out = attention_variance(op, uncertain(0), uncertain(1), uncertain(2), activations, arithmetic, oracle);
  }

  void operator()(const op::DenseAttention& op) {
    out = attention_variance(op, uncertain(0), uncertain(1), uncertain(2), activations, arithmetic, oracle);
  }

  ConvError error_of(const op::ShortConv& op) const {
    return {op, uncertain(0), activations.lengths, arithmetic};
  }

  DeltaRuleError error_of(const op::DeltaRule& op) const {
    return {op, uncertain(0), uncertain(1), uncertain(2), activations.lengths, arithmetic, oracle};
  }

  void operator()(const op::ShortConv& op) { out = error_of(op).of_result(); }
  void operator()(const op::DeltaRule& op) { out = error_of(op).of_result(); }

  // The declared precision of inputs is that of the products. Scores are held as results are, and may be
  // ranked after their exponentials have been rounded.
  void operator()(const op::MixExperts& op) {
    Matrix of_scores = inherited_variance(1);
    for (size_t i = 0; i < of_scores.values.size(); ++i)
      of_scores.values[i] += (1 + square(input(1).values[i])) * relative_variance(arithmetic.sums);
    out = experts_variance(op, {input(0), inherited_variance(0)}, {input(1), std::move(of_scores)},
                           arithmetic, oracle);
  }

  // activation(first input) * second input
  template <class Activation>
  void gate_with(Activation activation) {
    const Matrix of_gate = input_variance(0);
    const Matrix of_up = input_variance(1);
    for (size_t i = 0; i < y.values.size(); ++i) {
      const Estimate gate = activation(Estimate{input(0).values[i], of_gate.values[i]}, arithmetic.sums);
      out.values[i] = gate.variance * (square(input(1).values[i]) + 4 * of_up.values[i]) +
                      square(gate.value) * of_up.values[i];
    }
  }

  void operator()(const op::SwiGlu&) { gate_with(silu); }
  void operator()(const op::GeGlu&) { gate_with(gelu); }
  void operator()(const op::SigmoidGate&) { gate_with(sigmoid); }
  void operator()(const op::Multiply&) {
    gate_with([](Estimate x, Precision) { return x; });
  }

  // The two forms differ by more than an f32 may, but their slopes hardly do.
  void set_gelu_variance() {
    out = input_variance(0);
    for (size_t i = 0; i < y.values.size(); ++i)
      out.values[i] = gelu({input(0).values[i], out.values[i]}, arithmetic.sums).variance;
  }

  void operator()(const op::Gelu&) { set_gelu_variance(); }
  void operator()(const op::GeluTanh&) { set_gelu_variance(); }

  void operator()(const op::Scale& op) {
    out = input_variance(0);
    for (size_t i = 0; i < y.values.size(); ++i)
      out.values[i] =
          square(op.factor) * out.values[i] + square(y.values[i]) * relative_variance(arithmetic.weights);
  }

  void operator()(const op::Slice& op) {
    const Matrix variance = input_variance(0);
    for (size_t i = 0; i < y.values.size(); ++i)
      out.values[i] = variance.values[i / op.count * op.period + op.first + i % op.count];
  }

  void operator()(const op::Add&) {
    std::ranges::transform(input_variance(0).values, input_variance(1).values, out.values.begin(),
                           std::plus());
  }

  void operator()(const op::SelectOutputs&) { out = input_variance(0); }

  void operator()(const op::Concat&) {
    for (size_t index = 0, column = 0; index < node.inputs.size(); column += input(index++).width) {
      const Matrix variance = input_variance(index);
      for (size_t t = 0; t < y.rows(); ++t) std::ranges::copy(variance.row(t), &out.row(t)[column]);
    }
  }

  // Each token has the result of its group.
  void operator()(const op::MergeRows& op) {
    const Matrix variance = input_variance(0);
    const auto count = static_cast<float>(op.count);
    // A partial sum's square is at most `count` times the sum of its terms' squares.
    const float per_term =
        relative_variance(arithmetic.sums) + count * summing_variance(arithmetic.sums, op.count) / 2;
    for (size_t t = 0; t < y.rows(); ++t) {
      const size_t first = (t - t % op.count) * variance.width;
      for (size_t i = 0; i < op.count * variance.width; ++i) {
        const float of_term = variance.values[first + i];
        out.row(t)[i % y.width] +=
            op.average ? (of_term + per_term * square(input(0).values[first + i])) / square(count) : of_term;
      }
    }
  }
};

}  // namespace

Matrix variance_of(const Graph& graph, Value node, const Activations& activations, const NodeValues& carried,
                   const Arithmetic& arithmetic, Oracle& oracle) {
  const Matrix& y = activations[node];
  ErrorModel model{graph,      graph[node], activations, carried,
                   arithmetic, oracle,      y,           Matrix(y.rows(), y.width)};
  std::visit(model, graph[node].op);
  for (size_t t = 0; t < y.rows(); ++t) add_rounding(y.row(t), arithmetic.sums, model.out.row(t));
  return std::move(model.out);
}

Matrix state_variance_of(const Graph& graph, Value node, const Activations& activations,
                         const NodeValues& carried, const Arithmetic& arithmetic, Oracle& oracle,
                         std::span<const size_t> tokens, const Matrix& states) {
  const ErrorModel model{graph, graph[node], activations, carried, arithmetic, oracle, states, Matrix(0, 1)};
  const auto* conv = std::get_if<op::ShortConv>(&graph[node].op);
  Matrix out = conv != nullptr ? model.error_of(*conv).of_state(tokens)
                               : model.error_of(std::get<op::DeltaRule>(graph[node].op)).of_state(tokens);
  add_rounding(states.values, arithmetic.sums, out.values);
  return out;
}

}  // namespace triga::verify
