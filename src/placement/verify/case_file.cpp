#include "placement/verify/case_file.h"

#include <array>
#include <cmath>
#include <iterator>
#include <numeric>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "placement/profile_json.h"
#include "placement/verify/check_log.h"
#include "placement/verify/sample.h"
#include "platform/file_stream.h"

namespace triga::verify {
namespace {

// A larger matrix is only named: the vendor can take it from the model.
constexpr size_t kMaxCaseWeights = size_t{4} << 20;

class Safetensors {
 public:
  template <class T>
  void add(const std::string& name, std::string_view dtype, const Shape& shape, std::span<const T> values) {
    if (header_.contains(name)) return;
    header_[name] = {{"dtype", dtype},
                     {"shape", shape},
                     {"data_offsets", {data_.size(), data_.size() + values.size_bytes()}}};
    data_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }

  void add(const std::string& name, const Matrix& matrix) {
    add<float>(name, "F32", {matrix.rows(), matrix.width}, matrix.values);
  }

  void add(const std::string& name, const std::vector<float>& values) {
    if (!values.empty()) add<float>(name, "F32", {values.size()}, values);
  }

  std::string bytes() const {
    std::string header = dump_json(header_);
    header.resize(round_up(header.size(), 8), ' ');
    const uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data_;
  }

 private:
  Json header_ = Json::object();
  std::string data_;
};

std::string_view precision_name(Precision precision) {
  constexpr std::array kNames = {"f32", "f16", "bf16", "int8_blocks", "int8_rows"};
  return kNames.at(static_cast<size_t>(precision));
}

std::vector<size_t> first_rows(size_t count) {
  std::vector<size_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

Matrix deviations_of(Matrix variances) {
  for (float& value : variances.values) value = std::isfinite(value) ? std::sqrt(value) : INFINITY;
  return variances;
}

// Each gives the op's parameters, and adds its tensors.
struct OpWriter {
  const Node& node;
  const Activations& activations;
  const StepBatch& step;
  Safetensors& tensors;

  Json add_weight(const std::string& stem, const Weight& weight, const std::vector<size_t>& rows) const {
    Json described = {
        {"tensor", weight.stored.name}, {"format", name(weight.dtype)}, {"shape", weight.stored.shape}};
    if (weight.grouping() != nullptr) described["group_size"] = weight.grouping()->group_size;
    if (rows.empty() || rows.size() * weight.columns() > kMaxCaseWeights) return described;
    Matrix values(rows.size(), weight.columns());
    for (size_t i = 0; i < rows.size(); ++i) weight.read_values(rows[i], values.row(i));
    tensors.add(stem + ".weight", values);
    weight.grouping() != nullptr ? add_groups(stem, weight, rows) : add_blocks(stem, weight, rows);
    return described;
  }

  void add_blocks(const std::string& stem, const Weight& weight, const std::vector<size_t>& rows) const {
    std::vector<std::byte> stored;
    std::vector<std::byte> scratch;
    for (const size_t row : rows) std::ranges::copy(weight.read(row, 1, scratch), std::back_inserter(stored));
    tensors.add<std::byte>(stem + ".stored", "U8", {rows.size(), stored.size() / rows.size()}, stored);
  }

  void add_groups(const std::string& stem, const Weight& weight, const std::vector<size_t>& rows) const {
    const Grouping& grouping = *weight.grouping();
    std::vector<uint8_t> codes;
    GroupedRows all;
    GroupedRows one;
    for (const size_t row : rows) {
      weight.read(row, 1, one);
      for (size_t place = 0; place < grouping.columns; ++place)
        codes.push_back(static_cast<uint8_t>(one.code(grouping, 0, place)));
      std::ranges::copy(one.scales, std::back_inserter(all.scales));
      std::ranges::copy(one.zeros, std::back_inserter(all.zeros));
    }
    std::vector<uint32_t> order(grouping.columns);
    for (size_t place = 0; place < order.size(); ++place)
      order[place] = static_cast<uint32_t>(grouping.column_at(place));
    tensors.add<uint8_t>(stem + ".codes", "U8", {rows.size(), grouping.columns}, codes);
    tensors.add<float>(stem + ".scales", "F32", {rows.size(), grouping.groups()}, all.scales);
    tensors.add<uint8_t>(stem + ".zeros", "U8", {rows.size(), grouping.groups()}, all.zeros);
    tensors.add<uint32_t>(stem + ".order", "U32", {order.size()}, order);
  }

  Json operator()(const op::Embed& op) const {
    const Batch batch = step.batch();
    std::vector<size_t> rows(batch.tokens());
    for (size_t row = 0; row < rows.size(); ++row) rows[row] = batch.table_row(row, op);
    Json described = add_weight(node.name, op.table, rows);
    if (op.by_position) described["by_position"] = true;
    return described;
  }

  Json operator()(const op::Linear& op) const {
    tensors.add(node.name + ".bias", op.bias);
    return add_weight(node.name, op.weight, first_rows(op.weight.rows()));
  }

  Json operator()(const op::RmsNorm& op) const {
    tensors.add(node.name + ".scale", op.scale);
    return {{"epsilon", op.epsilon}};
  }

  Json operator()(const op::LayerNorm& op) const {
    tensors.add(node.name + ".scale", op.scale);
    tensors.add(node.name + ".bias", op.bias);
    return {{"epsilon", op.epsilon}};
  }

  Json operator()(const op::RopeAngles& op) const {
    tensors.add(node.name + ".frequencies", op.frequencies);
    if (!op.axes.empty()) tensors.add<uint8_t>(node.name + ".axes", "U8", {op.axes.size()}, op.axes);
    return {{"magnitude", op.magnitude}};
  }

  Json operator()(const op::Rope& op) const {
    return {{"head_dim", op.head_dim}, {"interleaved", op.interleaved}};
  }

  Json operator()(const op::PagedAttention& op) const {
    const Batch batch = step.batch();
    std::vector<size_t> past;
    for (const BatchSequence& sequence : batch.sequences)
      std::ranges::copy(step.past_tokens(sequence), std::back_inserter(past));
    tensors.add(node.name + ".past_keys", activations[node.inputs[1]].pick(past));
    tensors.add(node.name + ".past_values", activations[node.inputs[2]].pick(past));
    const bool sees_memory = op.is_given_memory() && activations.memory_of(0) != 0;
    for (size_t sequence = 0; sees_memory && sequence < batch.sequences.size(); ++sequence) {
      const KeysAndValues memory = sample_memory(op, activations, step.source_of(sequence));
      tensors.add(fmt::format("{}.{}.memory_keys", node.name, sequence), memory.keys);
      tensors.add(fmt::format("{}.{}.memory_values", node.name, sequence), memory.values);
    }
    Json described = {{"heads", op.heads},
                      {"kv_heads", op.kv_heads},
                      {"head_dim", op.head_dim},
                      {"window", op.window},
                      {"scale", op.scale}};
    if (activations.memory_of(0) != 0)
      described.update({{"memory_slots", op.memory_slots}, {"reads_memory", op.reads_memory}});
    return described;
  }

  Json operator()(const op::DenseAttention& op) const {
    return {{"heads", op.heads}, {"head_dim", op.head_dim}, {"scale", op.scale}};
  }

  Json operator()(const op::MergeRows& op) const { return {{"count", op.count}, {"average", op.average}}; }

  Json operator()(const op::ShortConv& op) const {
    tensors.add<float>(node.name + ".weight", "F32", {op.taps, node.width}, op.weights);
    tensors.add(node.name + ".bias", op.bias);
    return {{"taps", op.taps}, {"silu", op.silu}};
  }

  Json operator()(const op::DeltaRule& op) const {
    tensors.add(node.name + ".decay_rate", op.decay_rate);
    tensors.add(node.name + ".decay_bias", op.decay_bias);
    return {{"key_heads", op.key_heads},
            {"value_heads", op.value_heads},
            {"key_dim", op.key_dim},
            {"value_dim", op.value_dim},
            {"heads_take_turns", op.heads_take_turns}};
  }

  Json operator()(const op::MixExperts& op) const {
    const bool are_small = 3 * op.experts.size() * op.inner() * node.width <= kMaxCaseWeights;
    Json experts = Json::array();
    for (const auto& [gate, up, down] : op.experts) {
      const std::string stem = fmt::format("{}.{}.", node.name, experts.size());
      Json& expert = experts.emplace_back();
      for (const auto& [part, weight] : {std::pair{"gate", &gate}, {"up", &up}, {"down", &down}})
        expert[part] = add_weight(stem + part, *weight, first_rows(are_small ? weight->rows() : 0));
    }
    return {{"chosen", op.chosen}, {"renormalise", op.renormalise}, {"experts", std::move(experts)}};
  }

  Json operator()(const op::Scale& op) const { return {{"factor", op.factor}}; }

  Json operator()(const op::Slice& op) const {
    return {{"period", op.period}, {"first", op.first}, {"count", op.count}};
  }

  Json operator()(const op::Input&) const { return Json::object(); }
  Json operator()(const op::SwiGlu&) const { return Json::object(); }
  Json operator()(const op::Gelu&) const { return Json::object(); }
  Json operator()(const op::GeluTanh&) const { return Json::object(); }
  Json operator()(const op::Concat&) const { return Json::object(); }
  Json operator()(const op::GeGlu&) const { return Json::object(); }
  Json operator()(const op::SigmoidGate&) const { return Json::object(); }
  Json operator()(const op::Multiply&) const { return Json::object(); }
  Json operator()(const op::Add&) const { return Json::object(); }
  Json operator()(const op::SelectOutputs&) const { return Json::object(); }
};

void add_states(Trial& trial, Value value, const StepBatch& step, const Results& results,
                Safetensors& tensors) {
  const Node& node = trial.graph()[value];
  const Batch batch = step.batch();
  Matrix past(batch.sequences.size(), node.state()->floats);
  for (size_t i = 0; i < past.rows(); ++i) {
    if (const std::vector<size_t> tokens = step.past_tokens(batch.sequences[i]); !tokens.empty())
      std::ranges::copy(trial.history().after(value, tokens.back()), past.row(i).begin());
  }
  tensors.add(node.name + ".past_state", past);
  const ExpectedStates expected = trial.expected_states(value, step);
  tensors.add(node.name + ".state.expected", expected.values.pick(expected.rows));
  tensors.add(node.name + ".state.deviation", deviations_of(expected.variances.pick(expected.rows)));
  if (results.states.contains(value.node))
    tensors.add(node.name + ".state.actual", results.states.at(value.node));
}

Json add_node(Trial& trial, Value value, const StepBatch& step, const Results& results,
              Safetensors& tensors) {
  const Graph& graph = trial.graph();
  const Node& node = graph[value];
  const auto rows_of = [&](Value of) { return trial.activations()[of].pick(step.tokens(graph[of].rows)); };
  Json inputs = Json::array();
  for (const Value input : node.inputs) {
    inputs.push_back(graph[input].name);
    if (!trial.nodes().contains(input.node)) tensors.add(graph[input].name, rows_of(input));
  }
  const Matrix deviation = deviations_of(trial.variances(step)[value.node]->pick(step.tokens(node.rows)));
  tensors.add(node.name + ".expected", rows_of(value));
  tensors.add(node.name + ".deviation", deviation);
  if (results.values.contains(value.node)) tensors.add(node.name + ".actual", results.values.at(value.node));
  if (node.state()) add_states(trial, value, step, results, tensors);

  const Arithmetic declared =
      trial.bench().device.arithmetic(node, {deviation.rows(), trial.bench().oracle.kv_format()});
  return {{"name", node.name},
          {"op", node.op_name()},
          {"inputs", std::move(inputs)},
          {"parameters", std::visit(OpWriter{node, trial.activations(), step, tensors}, node.op)},
          {"arithmetic",
           {{"inputs", precision_name(declared.inputs)},
            {"weights", precision_name(declared.weights)},
            {"sums", precision_name(declared.sums)}}}};
}

Json describe_batch(const Batch& batch, KvFormat format) {
  const auto list = [](auto values) { return Json(std::vector(values.begin(), values.end())); };
  Json sequences = Json::array();
  for (const BatchSequence& sequence : batch.sequences) {
    sequences.push_back({{"rows", sequence.rows},
                         {"past", sequence.cached},
                         {"blocks", list(sequence.blocks)},
                         {"window_blocks", list(sequence.window_blocks)},
                         {"state_from", sequence.state_from},
                         {"state_to", sequence.state_to},
                         {"two_way", Json::array({sequence.two_way.begin, sequence.two_way.end})}});
    if (sequence.given_slots != 0) sequences.back()["given_slots"] = sequence.given_slots;
  }
  return {{"token_ids", list(batch.token_ids)},
          {"positions", list(batch.positions)},
          {"output_rows", list(batch.output_rows)},
          {"sequences", std::move(sequences)},
          {"kv_format", name(format.dtype)},
          {"kv_block_tokens", format.block_tokens},
          {"axis_positions", list(batch.axis_positions)}};
}

}  // namespace

std::filesystem::path write_case(Trial& trial, const Outcome& failure, const Finding& finding,
                                 const std::filesystem::path& stem) {
  const StepBatch step = trial.batch_of(failure.step);
  Safetensors tensors;
  Json nodes = Json::array();
  for (size_t node = trial.nodes().begin; node < trial.nodes().end; ++node)
    nodes.push_back(add_node(trial, {node}, step, failure.results, tensors));

  const std::filesystem::path tensor_file = stem.string() + ".safetensors";
  std::filesystem::path description_file = stem.string() + ".json";
  const DeviceInfo& device = trial.bench().device.info();
  const Json description = {
      {"about",
       "Given the inputs in `tensors`, the device should give <node>.expected, to within a few "
       "<node>.deviation, "
       "and gave <node>.actual. <node>.weight is <node>.stored, dequantised as GGUF defines; or its column "
       "order[i] is scales[g] * (codes[i] - zeros[g]), with g = i / group_size."},
      {"version", 1},
      {"device", device.id},
      {"description", device.description},
      {"driver", device.driver},
      {"library", device.library},
      {"op", op_of(trial.graph(), trial.nodes())},
      {"kind", name(finding.kind)},
      {"condition", name(finding.condition)},
      {"detail", finding.detail},
      {"fused", failure.fused},
      {"error", failure.verdict.error},
      {"tolerance", failure.verdict.tolerance()},
      {"tensors", tensor_file.filename().string()},
      {"batch", describe_batch(step.batch(), trial.bench().oracle.kv_format())},
      {"nodes", std::move(nodes)}};

  std::error_code ignored;  // the write then fails, and says why
  create_directories(stem.parent_path(), ignored);
  replace_file(tensor_file, tensors.bytes());
  replace_file(description_file, dump_json(description, 2) + '\n');
  return description_file;
}

}  // namespace triga::verify
