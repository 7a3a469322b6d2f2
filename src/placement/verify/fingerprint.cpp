#include "placement/verify/fingerprint.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include <fmt/core.h>

#include "base/arithmetic.h"

namespace triga::verify {
namespace {

// Each sample may have to come from the disk.
constexpr size_t kSampledWeights = 8;
constexpr size_t kSampleBytes = 256;

// FNV-1a. Numbers enter with their low byte first, and enumerations by name.
class Hash {
 public:
  void number(uint64_t value) {
    for (size_t shift = 0; shift < 64; shift += 8) byte(static_cast<uint8_t>(value >> shift));
  }

  void text(std::string_view value) {
    for (const char c : value) byte(static_cast<uint8_t>(c));
    byte(0);
  }

  void ends_of(const std::vector<float>& values) {
    number(values.size());
    if (values.empty()) return;
    number(std::bit_cast<uint32_t>(values.front()));
    number(std::bit_cast<uint32_t>(values.back()));
  }

  void byte(uint8_t value) { state_ = (state_ ^ value) * 0x100000001b3; }
  uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 0xcbf29ce484222325;
};

void add_parameters(Hash& hash, const Op& op) {
  if (const auto* linear = std::get_if<op::Linear>(&op)) hash.ends_of(linear->bias);
  if (const auto* norm = std::get_if<op::RmsNorm>(&op)) hash.ends_of(norm->scale);
  if (const auto* angles = std::get_if<op::RopeAngles>(&op)) hash.ends_of(angles->frequencies);
  if (const auto* rope = std::get_if<op::Rope>(&op)) {
    hash.number(rope->head_dim);
    hash.number(rope->interleaved ? 1 : 0);
  }
  if (const auto* attention = std::get_if<op::PagedAttention>(&op)) {
    for (const size_t size : {attention->heads, attention->kv_heads, attention->window}) hash.number(size);
  }
  if (const auto* conv = std::get_if<op::ShortConv>(&op)) {
    hash.ends_of(conv->weights);
    hash.ends_of(conv->bias);
    hash.number(conv->silu ? 1 : 0);
  }
  if (const auto* rule = std::get_if<op::DeltaRule>(&op)) {
    for (const size_t size : {rule->key_heads, rule->key_dim, rule->value_dim}) hash.number(size);
    hash.number(rule->heads_take_turns ? 1 : 0);
    hash.ends_of(rule->decay_bias);
  }
  if (const auto* mix = std::get_if<op::MixExperts>(&op)) {
    hash.number(mix->chosen);
    hash.number(mix->renormalise ? 1 : 0);
  }
  if (const auto* scale = std::get_if<op::Scale>(&op)) hash.number(std::bit_cast<uint32_t>(scale->factor));
  if (const auto* slice = std::get_if<op::Slice>(&op)) {
    for (const size_t size : {slice->period, slice->first}) hash.number(size);
  }
}

// A graph that has none of these adds nothing.
void add_media_parameters(Hash& hash, const Op& op) {
  if (const auto* input = std::get_if<op::Input>(&op)) hash.number(std::bit_cast<uint32_t>(input->blank));
  if (const auto* embed = std::get_if<op::Embed>(&op); embed != nullptr && embed->by_position)
    hash.text("by position");
  if (const auto* angles = std::get_if<op::RopeAngles>(&op)) {
    for (const uint8_t axis : angles->axes) hash.byte(axis);
  }
  if (const auto* attention = std::get_if<op::PagedAttention>(&op);
      attention != nullptr && (attention->memory_slots != 0 || attention->reads_memory)) {
    hash.number(attention->memory_slots);
    hash.number(attention->reads_memory ? 1 : 0);
  }
  if (const auto* norm = std::get_if<op::LayerNorm>(&op)) {
    hash.ends_of(norm->scale);
    hash.ends_of(norm->bias);
  }
  if (const auto* attention = std::get_if<op::DenseAttention>(&op)) hash.number(attention->heads);
  if (const auto* merge = std::get_if<op::MergeRows>(&op)) {
    hash.number(merge->count);
    hash.number(merge->average ? 1 : 0);
  }
}

}  // namespace

std::string fingerprint(const Graph& graph, DType kv_dtype) {
  Hash hash;
  hash.text(name(kv_dtype));
  std::vector<const Tensor*> matrices;
  for (const Node& node : graph.nodes) {
    hash.text(node.name);
    hash.text(node.op_name());
    hash.number(node.width);
    for (const Value input : node.inputs) hash.number(input.node);
    add_parameters(hash, node.op);
    add_media_parameters(hash, node.op);
    for (const Weight* weight : node.weights()) {
      hash.text(name(weight->stored.dtype));
      hash.text(name(weight->dtype));
      hash.number(weight->rows());
      if (weight->stored.grouped) hash.text(describe(weight->stored.grouped->grouping()));
      matrices.push_back(&weight->stored);
    }
  }
  for (size_t i = 0; i < matrices.size(); i += ceil_div(matrices.size(), kSampledWeights)) {
    const auto half = matrices[i]->bytes.subspan(matrices[i]->bytes.size() / 2);
    for (const std::byte value : half.first(std::min(kSampleBytes, half.size())))
      hash.byte(std::to_integer<uint8_t>(value));
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace triga::verify
