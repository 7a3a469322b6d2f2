#include "placement/verify/signature.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace triga::verify {
namespace {

std::string describe_matrix(const Weight& weight) {
  return fmt::format("{} {}{}", name(weight.dtype), describe(weight.stored.shape),
                     weight.grouping() != nullptr ? " in " + describe(*weight.grouping()) : "");
}

std::string describe_memory(const op::PagedAttention& attention) {
  if (attention.memory_slots == 0) return attention.reads_memory ? " that see only the prefix" : "";
  return fmt::format(" {} {} slots of memory", attention.reads_memory ? "that see" : "after",
                     attention.memory_slots);
}

std::string_view describe_axes(const Node& node) {
  const auto* angles = std::get_if<op::RopeAngles>(&node.op);
  return angles != nullptr && !angles->axes.empty() ? " on several axes" : "";
}

std::optional<std::string> describe_encoder_op(const Graph& graph, const Node& node) {
  if (const auto* attention = std::get_if<op::DenseAttention>(&node.op))
    return fmt::format("{} heads of {}", attention->heads, attention->head_dim);
  if (const auto* merge = std::get_if<op::MergeRows>(&node.op))
    return fmt::format("{} rows of {}, {}", merge->count, graph[node.inputs[0]].width,
                       merge->average ? "averaged" : "joined");
  if (!std::holds_alternative<op::Concat>(node.op)) return std::nullopt;
  std::string widths = "widths";
  for (const Value input : node.inputs) widths += fmt::format(" {}", graph[input].width);
  return widths;
}

}  // namespace

std::string describe_sizes(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (std::optional<std::string> sizes = describe_encoder_op(graph, node)) return std::move(*sizes);
  if (const Weight* weight = node.weight()) {
    if (const auto* embed = std::get_if<op::Embed>(&node.op); embed != nullptr && embed->by_position)
      return describe_matrix(*weight) + " by position";
    const auto* linear = std::get_if<op::Linear>(&node.op);
    return describe_matrix(*weight) + (linear != nullptr && !linear->bias.empty() ? " with a bias" : "");
  }
  if (const auto* mix = std::get_if<op::MixExperts>(&node.op)) {
    const auto& [gate, up, down] = mix->experts[0];
    return fmt::format("{} of {} experts of {}, {} and {}{}", mix->chosen, mix->experts.size(),
                       describe_matrix(gate), describe_matrix(up), describe_matrix(down),
                       mix->renormalise ? ", renormalised" : "");
  }
  if (const auto* conv = std::get_if<op::ShortConv>(&node.op)) {
    return fmt::format("{} taps of width {}{}{}", conv->taps, node.width,
                       conv->bias.empty() ? "" : " with a bias", conv->silu ? " and SiLU" : "");
  }
  if (const auto* rule = std::get_if<op::DeltaRule>(&node.op)) {
    return fmt::format("{} heads of {} on {} key heads of {}{}", rule->value_heads, rule->value_dim,
                       rule->key_heads, rule->key_dim, rule->heads_take_turns ? ", in turn" : "");
  }
  if (const auto* slice = std::get_if<op::Slice>(&node.op)) {
    return fmt::format("{} from {} in each of {} runs of {}", slice->count, slice->first,
                       node.width / slice->count, slice->period);
  }
  if (const auto* attention = std::get_if<op::PagedAttention>(&node.op)) {
    return fmt::format("{} heads of {} on {} KV heads{}{}", attention->heads, attention->head_dim,
                       attention->kv_heads,
                       attention->window != 0 ? fmt::format(" with a window of {}", attention->window) : "",
                       describe_memory(*attention));
  }
  if (const auto* rope = std::get_if<op::Rope>(&node.op)) {
    return fmt::format("{} heads of {} with {} turned{}{}", node.width / rope->head_dim, rope->head_dim,
                       graph[node.inputs[1]].width, rope->interleaved ? " as neighbours" : "",
                       describe_axes(graph[node.inputs[1]]));
  }
  if (const auto* norm = std::get_if<op::RmsNorm>(&node.op); norm && norm->scale.size() != node.width)
    return fmt::format("{} heads of {}", node.width / norm->scale.size(), norm->scale.size());
  return fmt::format("width {}{}", node.width, describe_axes(node));
}

std::optional<Segment> window_ending_at(const Graph& graph, Value node) {
  size_t begin = node.node;
  for (const Value input : graph[node].inputs) {
    if (std::holds_alternative<op::Input>(graph[input].op)) continue;
    const size_t distance = node.node - input.node;
    if (distance == 1 || (distance < kMaxWindow && graph[input].readers.size() == 1))
      begin = std::min(begin, input.node);
  }
  if (begin == node.node) return std::nullopt;
  return Segment{begin, node.node + 1};
}

}  // namespace triga::verify
