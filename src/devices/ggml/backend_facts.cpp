#include "devices/ggml/backend_facts.h"

#include <algorithm>

namespace triga::bridge {
namespace {

using enum Precision;

// The last is for the rest.
const std::vector<BackendFacts>& table() {
  static const std::vector<BackendFacts> facts = {
      {.names = {"Vulkan"},
       .quantized_linear = {kInt8Blocks, kF16, kF32},
       .float_linear = {kF16, kF16, kF32},
       .attention = {kF16, kF16, kF16},
       .norm_cancels = true,
       .driver_files = {"libvulkan", "nvidia", "amdvlk", "libmali", "adreno", "swiftshader"}},
      {.names = {"OpenCL"},
       .quantized_linear = {kInt8Blocks, kF16, kF16},
       .float_linear = {kF16, kF16, kF16},
       .attention = {kF16, kF16, kF16},
       .suited = {DType::kF16, DType::kQ8_0, DType::kQ4_0, DType::kQ4_1, DType::kQ4_K, DType::kQ5_K,
                  DType::kQ6_K, DType::kIQ4_NL},
       .advice = "its tuned kernels are for q4_0 and q8_0",
       .driver_files = {"libOpenCL", "libCB.", "adreno", "libigdrcl"}},
      {.names = {"MTL", "Metal"},
       .quantized_linear = {kF16, kF16, kF32},
       .float_linear = {kF16, kF16, kF32},
       .attention = {kF16, kF16, kF16}},
      {.names = {kHexagon},
       .kind = "npu",
       .quantized_linear = {kInt8Blocks, kF16, kF16},
       .float_linear = {kF16, kF16, kF16},
       .attention = {kF16, kF16, kF16},
       .delta_rule = {kF16, kF16, kF16},
       .activation = kF16,
       .suited = {DType::kF16, DType::kQ8_0, DType::kQ4_0, DType::kQ4_1, DType::kIQ4_NL},
       .advice =
           "Hexagon multiplies wide floats as f16, and only its late versions take K-quants; q4_0 or q8_0 "
           "suits it",
       .memory = 3'500'000'000,
       .repacks_in_place = true,
       .driver_files = {"libcdsprpc", "libggml-htp"}},
      {.names = {"ORK"},
       .kind = "npu",
       .quantized_linear = {kInt8Rows, kInt8Rows, kF32},
       .float_linear = {kInt8Rows, kInt8Rows, kF32},
       .attention = {kInt8Rows, kInt8Rows, kF32},
       .suited = {DType::kQ8_0},
       .advice =
           "it requantises every weight to 8 bits, so a wider format gains no accuracy and a narrower one "
           "no speed; q8_0 suits it",
       .only_multiplies = true,
       .caches_by_address = true,
       .driver_files = {"librknn", "libork"}},
      {.quantized_linear = {kInt8Blocks, kF16, kF16},
       .float_linear = {kF16, kF16, kF16},
       .attention = {kF16, kF16, kF16},
       .delta_rule = {kF16, kF16, kF16},
       .activation = kF16},
  };
  return facts;
}

// Where a back end narrows activations to 16 bits or more, it may narrow them to the other operand's format.
Arithmetic against(Arithmetic arithmetic, DType operand) {
  if (arithmetic.inputs == kF16 && operand == DType::kBF16) arithmetic.inputs = kBF16;
  if (arithmetic.inputs == kF16 && is_quantized(operand)) arithmetic.inputs = kInt8Blocks;
  return arithmetic;
}

}  // namespace

std::span<const float> BackendFacts::bias_for_host(const Node& node) const {
  const auto* linear = std::get_if<op::Linear>(&node.op);
  if (!only_multiplies || linear == nullptr) return {};
  return linear->bias;
}

Arithmetic BackendFacts::arithmetic(const Node& node, const NodeUse& use) const {
  const auto product = [&](const Weight& weight) {
    return is_quantized(weight.dtype) ? quantized_linear : against(float_linear, weight.dtype);
  };
  if (const auto* linear = std::get_if<op::Linear>(&node.op)) return product(linear->weight);
  if (const auto* mix = std::get_if<op::MixExperts>(&node.op)) {
    const auto& [gate, up, down] = mix->experts[0];
    Arithmetic coarsest{.sums = activation};
    for (const Arithmetic& each : {product(gate), product(up), product(down)}) {
      coarsest = {std::max(coarsest.inputs, each.inputs), std::max(coarsest.weights, each.weights),
                  std::max(coarsest.sums, each.sums)};
    }
    return coarsest;
  }
  if (std::holds_alternative<op::DeltaRule>(node.op)) return delta_rule;
  if (std::holds_alternative<op::PagedAttention>(node.op)) return against(attention, use.kv_format.dtype);
  if (std::holds_alternative<op::DenseAttention>(node.op)) return attention;
  if (std::holds_alternative<op::Embed>(node.op)) return {.weights = kF16};
  const auto* conv = std::get_if<op::ShortConv>(&node.op);
  if (std::holds_alternative<op::SwiGlu>(node.op) || std::holds_alternative<op::GeGlu>(node.op) ||
      std::holds_alternative<op::Gelu>(node.op) || std::holds_alternative<op::GeluTanh>(node.op) ||
      std::holds_alternative<op::SigmoidGate>(node.op) || (conv != nullptr && conv->silu)) {
    return {.inputs = activation};
  }
  // Shading languages promise sines to 2^-11, and ggml divides a position where we multiply it.
  if (std::holds_alternative<op::Rope>(node.op)) return {.inputs = kF16};
  return {};
}

std::optional<std::string> BackendFacts::advice_on(DType weights) const {
  if (is_grouped(weights))
    weights = weights == DType::kInt4 ? DType::kQ4_0 : DType::kQ8_0;  // as they are mostly held
  if (suited.empty() || std::ranges::count(suited, weights) != 0) return std::nullopt;
  return std::string(advice);
}

const BackendFacts& facts_of(std::string_view registry_name) {
  for (const BackendFacts& facts : table()) {
    if (std::ranges::count(facts.names, registry_name) != 0) return facts;
  }
  return table().back();
}

}  // namespace triga::bridge
