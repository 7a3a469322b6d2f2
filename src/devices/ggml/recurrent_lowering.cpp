#include "devices/ggml/recurrent_lowering.h"

#include <cmath>

namespace triga::bridge {
namespace {

// states: {size, size, heads, sequences}. A template, as ggml 1.0 changed the function.
template <class Tensor>
Tensor* gated_delta_net(ggml_context* context, Tensor* q, Tensor* k, Tensor* v, Tensor* log_decay,
                        Tensor* beta, Tensor* states) {
  if constexpr (requires { ggml_gated_delta_net(context, q, k, v, log_decay, beta, states, 1); }) {
    return ggml_gated_delta_net(context, q, k, v, log_decay, beta, states, /*snapshots*/ 1);
  } else {
    const int64_t sequences = states->ne[3];
    return ggml_gated_delta_net(
        context, q, k, v, log_decay, beta,
        ggml_reshape_3d(context, states, ggml_nelements(states) / sequences, 1, sequences));
  }
}

}  // namespace

ggml_tensor* RecurrentLowering::lower() {
  const auto* rule = std::get_if<op::DeltaRule>(&node_.op);
  if (rule != nullptr && rule->key_dim != rule->value_dim) return nullptr;

  std::vector<ggml_tensor*> results;
  for (size_t index = 0; index < segment_.shape_.runs.size(); ++index) {
    const SequenceRun& run = segment_.shape_.runs[index];
    ggml_tensor* from = segment_.feed({Feed::kStatesFrom, index}, GGML_TYPE_I32, run.sequences);
    ggml_tensor* to = segment_.feed({Feed::kStatesTo, index}, GGML_TYPE_I64, run.sequences);
    ggml_tensor* states = own(ggml_get_rows(context(), pool_, from));
    const Advanced advanced = rule != nullptr ? apply(*rule, run, states)
                                              : convolve(std::get<op::ShortConv>(node_.op), run, states);
    ggml_tensor* stored = own(ggml_set_rows(context(), pool_, advanced.states, to));
    if (!segment_.accepts(stored)) return nullptr;
    segment_.roots_.push_back(stored);
    results.push_back(advanced.result);
  }
  return segment_.join(results, node_);
}

// ggml slides along the innermost axis, so the earlier rows and the new ones are joined as columns.
RecurrentLowering::Advanced RecurrentLowering::convolve(const op::ShortConv& op, const SequenceRun& run,
                                                        ggml_tensor* states) {
  const size_t width = node_.width;
  const size_t kept = op.taps - 1;
  ggml_tensor* rows = heads(segment_.matrix(node_.inputs[0]), run, 0, width, 1);
  ggml_tensor* columns =
      ggml_transpose(context(), ggml_reshape_3d(context(), rows, width, run.rows, run.sequences));
  ggml_tensor* all =
      own(ggml_concat(context(), ggml_reshape_3d(context(), states, kept, width, run.sequences), columns, 0));

  ggml_tensor* weights = constants_.vectors[0];
  ggml_tensor* bias = constants_.vectors[1];
  ggml_tensor* result =
      own(ggml_ssm_conv(context(), all, ggml_reshape_2d(context(), weights, op.taps, width)));
  if (bias != nullptr) result = own(ggml_add(context(), result, bias));
  if (op.silu) result = own(ggml_silu(context(), result));

  ggml_tensor* last =
      own(ggml_cont(context(), ggml_view_3d(context(), all, kept, width, run.sequences, all->nb[1],
                                            all->nb[2], run.rows * sizeof(float))));
  return {ggml_reshape_2d(context(), result, width, run.sequences * run.rows),
          ggml_reshape_2d(context(), last, kept * width, run.sequences)};
}

RecurrentLowering::Advanced RecurrentLowering::apply(const op::DeltaRule& op, const SequenceRun& run,
                                                     ggml_tensor* states) {
  const size_t size = op.value_dim;
  const size_t keys = op.key_heads * size;
  ggml_tensor* q = directions(op, run, 0);
  ggml_tensor* k = directions(op, run, keys);
  ggml_tensor* v = heads(segment_.matrix(node_.inputs[0]), run, 2 * keys, size, op.value_heads);

  const auto gates = [&](Value value) { return heads(segment_.matrix(value), run, 0, op.value_heads, 1); };
  const auto by_head = [&](ggml_tensor* gate) {
    return ggml_reshape_4d(context(), own(gate), 1, op.value_heads, run.rows, run.sequences);
  };
  ggml_tensor* rate = constants_.vectors[0];
  ggml_tensor* bias = constants_.vectors[1];
  ggml_tensor* biased = own(ggml_add(context(), gates(node_.inputs[1]), bias));
  ggml_tensor* time = own(ggml_softplus(context(), biased));
  ggml_tensor* log_decay = by_head(ggml_mul(context(), time, rate));
  ggml_tensor* beta = by_head(ggml_sigmoid(context(), gates(node_.inputs[2])));

  // Its rows are the results, and after them the states.
  ggml_tensor* both =
      own(gated_delta_net(context(), q, k, v, log_decay, beta,
                          ggml_reshape_4d(context(), states, size, size, op.value_heads, run.sequences)));
  const size_t tokens = run.sequences * run.rows;
  return {ggml_view_2d(context(), both, node_.width, tokens, both->nb[1], 0),
          segment_.aligned(
              ggml_view_2d(context(), both, pool_->ne[0], run.sequences, pool_->nb[1], tokens * both->nb[1]),
              node_)};
}

ggml_tensor* RecurrentLowering::heads(ggml_tensor* matrix, const SequenceRun& run, size_t column, size_t size,
                                      size_t count) {
  const size_t row_bytes = matrix->nb[1];
  return segment_.aligned(
      ggml_view_4d(context(), matrix, size, count, run.rows, run.sequences, size * sizeof(float), row_bytes,
                   run.rows * row_bytes, run.first_row * row_bytes + column * sizeof(float)),
      node_);
}

ggml_tensor* RecurrentLowering::directions(const op::DeltaRule& op, const SequenceRun& run, size_t column) {
  ggml_tensor* x = heads(segment_.matrix(node_.inputs[0]), run, column, op.key_dim, op.key_heads);
  // ggml's l2_norm has its epsilon elsewhere.
  const auto size = static_cast<float>(op.key_dim);
  const auto norm = [&](ggml_tensor* of) {
    return own(ggml_rms_norm(context(), of, op::DeltaRule::kEpsilon / size));
  };
  ggml_tensor* normed = norm(x);
  if (!segment_.accepts(normed)) normed = norm(own(ggml_cont(context(), x)));
  x = own(ggml_scale(context(), normed, 1 / std::sqrt(size)));

  // In ggml, the value heads take turns.
  const size_t sharing = op.value_heads / op.key_heads;
  if (op.heads_take_turns || sharing == 1) return x;
  const size_t all_heads = op.key_heads * run.rows * run.sequences;
  x = own(ggml_repeat_4d(context(), ggml_reshape_3d(context(), x, op.key_dim, 1, all_heads), op.key_dim,
                         sharing, all_heads, 1));
  return ggml_reshape_4d(context(), x, op.key_dim, op.value_heads, run.rows, run.sequences);
}

}  // namespace triga::bridge
