#include "placement/verify/oracle.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "devices/reference/reference_device.h"
#include "graph/builder.h"
#include "placement/verify/sample.h"
#include "placement/verify/segment_runner.h"

namespace triga::verify {
namespace {

// Whole heads, so that a sampled query or key can still be normed and turned.
constexpr size_t kRunRows = 128;
constexpr size_t kRunsPerPulse = 64;

Matrix read_memory(Device& reference, op::PagedAttention part, KvFormat format, Matrix queries,
                   const KeysAndValues& memory) {
  part.part = 0;
  part.memory_slots = memory.keys.rows();
  Builder builder;
  const Value q = builder.input("q", queries.width);
  const Value unseen = builder.input("unseen", memory.keys.width);
  const Value attention = builder.paged_attention("attend", q, unseen, unseen, part);
  const Graph graph = std::move(builder).finish(attention);

  const size_t rows = queries.rows();
  std::vector<uint32_t> blocks(ceil_div(part.memory_slots + rows, format.block_tokens));
  std::iota(blocks.begin(), blocks.end(), 0);
  const std::unique_ptr<KvStore> store = reference.make_kv_store({&part, 1}, format, blocks.size());
  store->write(part, {blocks, 0, part.memory_slots}, memory.keys.values.data(), memory.values.values.data());

  const std::vector<TokenId> token_ids(rows);
  const std::vector<uint32_t> positions(rows);
  const BatchSequence sequence{0, rows, part.memory_slots, blocks};
  Matrix zeros(rows, memory.keys.width);
  Matrix result(rows, queries.width);
  const std::array boundary = {queries.values.data(), zeros.values.data(), result.values.data()};
  const std::array stores = {store.get()};
  reference.compile(graph, graph.body(), {})
      ->run({token_ids, positions, {&sequence, 1}}, {.kv = stores, .boundary = boundary});
  return result;
}

// Whether each of its rows sees the same keys and values: a whole sequence's, or its memory.
bool attends_to_all(const Node& node) {
  const auto* attention = std::get_if<op::PagedAttention>(&node.op);
  return attention != nullptr ? attention->reads_memory : std::holds_alternative<op::DenseAttention>(node.op);
}

}  // namespace

op::PagedAttention as_reader_of_memory(const op::DenseAttention& op, size_t rows) {
  return {.heads = op.heads,
          .kv_heads = op.heads,
          .head_dim = op.head_dim,
          .scale = op.scale,
          .memory_slots = rows,
          .reads_memory = true};
}

op::Linear slice(const op::Linear& linear, size_t first, size_t count) {
  op::Linear part{linear.weight};
  Tensor& stored = part.weight.stored;
  stored.bytes = stored.bytes.subspan(first * stored.row_bytes(), count * stored.row_bytes());
  stored.shape[0] = count;
  if (!linear.bias.empty()) part.bias.assign(linear.bias.data() + first, linear.bias.data() + first + count);
  return part;
}

Oracle::Oracle(KvFormat kv_format, size_t threads, size_t max_weights, std::function<void()> pulse)
    : kv_format_(kv_format),
      max_weights_(max_weights),
      pulse_(std::move(pulse)),
      reference_(make_reference_device()),
      pool_(threads) {}

void Oracle::for_sampled_rows(const Weight& weight, const std::function<void(size_t, size_t)>& body) {
  const size_t runs = ceil_div(weight.rows(), kRunRows);
  // At least the two ends, where tiles are ragged.
  const size_t taken = std::min(runs, std::max<size_t>(max_weights_ / (kRunRows * weight.columns()), 2));
  for (size_t done = 0; done < taken; done += kRunsPerPulse) {
    if (done != 0) pulse_();
    pool_.parallel_for(std::min(kRunsPerPulse, taken - done), [&](size_t task, size_t) {
      const size_t first = (done + task) * (runs - 1) / std::max<size_t>(taken - 1, 1) * kRunRows;
      body(first, std::min(kRunRows, weight.rows() - first));
    });
  }
}

Matrix Oracle::run(const Graph& graph, Value node, const Activations& activations, const Step& step) {
  SegmentRunner runner(*reference_, graph, {node.node, node.node + 1}, kv_format_);
  const StepBatch batch(activations, step, kv_format_.block_tokens);
  return std::move(runner.run(activations, batch)->values.at(node.node));
}

// Each thread takes a run of tokens, since those that choose one expert read it once.
Matrix Oracle::evaluate_by_token(const Graph& graph, Value value, const Activations& activations) {
  Matrix result(activations.tokens(), graph[value].width);
  const size_t each = ceil_div(result.rows(), pool_.size());
  pool_.parallel_for(ceil_div(result.rows(), each), [&](size_t task, size_t) {
    Step step;
    for (size_t token = task * each; token < std::min((task + 1) * each, result.rows()); ++token)
      step.pieces.push_back(activations.token_alone(token).pieces[0]);
    std::ranges::copy(run(graph, value, activations, step).values,
                      &result.values[task * each * result.width]);
  });
  return result;
}

// The reference can be asked for a few rows only of attention to a memory. So dense attention is put to it as
// that, with the sequence's own keys and values for a memory in f32.
Matrix Oracle::attend_to_all(const Node& node, const Activations& activations) {
  Matrix result(activations.tokens(), node.width);
  for (size_t sequence = 0; sequence < activations.lengths.size(); ++sequence) {
    const auto* dense = std::get_if<op::DenseAttention>(&node.op);
    const size_t length = activations.lengths[sequence];
    const op::PagedAttention part =
        dense != nullptr ? as_reader_of_memory(*dense, length) : std::get<op::PagedAttention>(node.op);
    std::vector<size_t> own(length);
    std::iota(own.begin(), own.end(), activations.first_token(sequence));
    const KeysAndValues memory = dense != nullptr ? KeysAndValues{activations[node.inputs[1]].pick(own),
                                                                  activations[node.inputs[2]].pick(own)}
                                                  : sample_memory(part, activations, sequence);

    const std::vector<size_t> judged = activations.judged_tokens(sequence);
    const Matrix rows = read_memory(*reference_, part, dense != nullptr ? KvFormat{DType::kF32} : kv_format_,
                                    activations[node.inputs[0]].pick(judged), memory);
    for (size_t i = 0; i < judged.size(); ++i) std::ranges::copy(rows.row(i), result.row(judged[i]).begin());
    pulse_();
  }
  return result;
}

Matrix Oracle::evaluate(const Graph& graph, Value value, const Activations& activations) {
  const Node& node = graph[value];
  if (std::holds_alternative<op::MixExperts>(node.op)) return evaluate_by_token(graph, value, activations);
  if (attends_to_all(node)) return attend_to_all(node, activations);
  if (has_past(node)) return run(graph, value, activations, activations.every_sequence());
  const auto* linear = std::get_if<op::Linear>(&node.op);
  if (linear == nullptr)
    return activations.by_token(run(graph, value, activations, activations.every_token()));

  Matrix result(activations.tokens(), node.width);
  const Activations input{
      activations.lengths, activations.token_ids, {activations.values[node.inputs[0].node]}};
  for_sampled_rows(linear->weight, [&](size_t first, size_t count) {
    Builder builder;
    const Value x = builder.input("x", linear->weight.columns());
    const Value product = builder.linear("product", x, slice(*linear, first, count));
    const Matrix part = run(std::move(builder).finish(product), product, input, input.every_token());
    for (size_t token = 0; token < part.rows(); ++token)
      std::ranges::copy(part.row(token), &result.row(token)[first]);
  });
  return result;
}

}  // namespace triga::verify
