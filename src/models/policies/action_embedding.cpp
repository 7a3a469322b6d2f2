// The rows are mlp_out(silu(mlp_in(action_in(action), time))). All before the SiLU is linear, so it is folded
// into one narrow matrix for the action, and a row for each step of the flow.
#include "models/policies/action_embedding.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

#include "base/error.h"
#include "models/policies/host_linear.h"

namespace triga {
namespace {

// Sines and then cosines, whose periods are spaced evenly in their logarithm.
void embed_flow_time(const PolicyConfig& config, size_t step, std::span<float> row) {
  // LeRobot rounds the time to a float, which the shortest periods can tell.
  const auto time =
      static_cast<float>(1 + static_cast<double>(step) * (-1 / static_cast<double>(config.flow_steps)));
  const size_t half = row.size() / 2;
  for (size_t i = 0; i < half; ++i) {
    const double fraction = static_cast<double>(i) / static_cast<double>(std::max<size_t>(half - 1, 1));
    const double period = config.min_period * std::pow(config.max_period / config.min_period, fraction);
    const double angle = 2 * std::numbers::pi * time / period;
    row[i] = static_cast<float>(std::sin(angle));
    row[half + i] = static_cast<float>(std::cos(angle));
  }
}

// [flow_steps, hidden]: what mlp_in gives for an action of zeros.
Weight rows_of_flow_steps(const PolicyConfig& config, const HostLinear& action_in, const HostLinear& mlp_in) {
  const size_t hidden = config.expert.hidden;
  std::vector<float> joined = action_in.bias;
  joined.resize(2 * hidden);
  std::vector<float> rows(config.flow_steps * hidden);
  for (size_t step = 0; step < config.flow_steps; ++step) {
    embed_flow_time(config, step, std::span(joined).last(hidden));
    mlp_in.apply(joined, std::span(rows).subspan(step * hidden, hidden));
  }
  return {make_tensor("action_time_mlp_in.steps", {config.flow_steps, hidden}, rows)};
}

// [hidden, padded_action_size]: the action's half of mlp_in, times action_in.
Weight folded_action_matrix(const PolicyConfig& config, const HostLinear& action_in,
                            const HostLinear& mlp_in) {
  const size_t hidden = config.expert.hidden;
  const size_t size = config.padded_action_size;
  std::vector<float> product;
  std::vector<double> sums;
  for (size_t row = 0; row < hidden; ++row) {
    sums.assign(size, 0);
    for (size_t k = 0; k < hidden; ++k) {
      const double factor = mlp_in.weight[row * 2 * hidden + k];
      for (size_t column = 0; column < size; ++column)
        sums[column] += factor * action_in.weight[k * size + column];
    }
    for (const double sum : sums) product.push_back(static_cast<float>(sum));
  }
  return {make_tensor("action_time_mlp_in.actions", {hidden, size}, product)};
}

}  // namespace

Value embed_actions(Builder& g, Value actions, PolicySource& source) {
  const PolicyConfig& config = source.config();
  const size_t hidden = config.expert.hidden;
  if (hidden % 2 != 0) {
    fail(ErrorKind::kInvalidFile,
         "the policy's expert is {} wide, and the time's embedding needs an even width", hidden);
  }
  const HostLinear action_in(source.expert(), "action_in_proj", hidden, config.padded_action_size);
  const HostLinear mlp_in(source.expert(), "action_time_mlp_in", hidden, 2 * hidden);

  const Value time = g.embed("time", {rows_of_flow_steps(config, action_in, mlp_in)});
  Value x = g.linear("action_in", actions, {folded_action_matrix(config, action_in, mlp_in)});
  x = g.add("add_time", x, time);
  x = g.sigmoid_gate("silu", x, x);
  return g.linear("embed", x, Weights(source.expert())["action_time_mlp_out"].precise_linear(hidden, hidden));
}

}  // namespace triga
