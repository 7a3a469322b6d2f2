#include "graph/graph.h"

#include <algorithm>

namespace triga {

std::string_view Node::op_name() const {
  return std::visit([](const auto& kind) { return kind.kName; }, op);
}

const Weight* Node::weight() const {
  if (const auto* embed = std::get_if<op::Embed>(&op)) return &embed->table;
  if (const auto* linear = std::get_if<op::Linear>(&op)) return &linear->weight;
  return nullptr;
}

std::vector<const Weight*> Node::weights() const {
  std::vector<const Weight*> all;
  if (const Weight* only = weight()) all.push_back(only);
  if (const auto* mix = std::get_if<op::MixExperts>(&op)) {
    for (const auto& expert : mix->experts) all.insert(all.end(), {&expert.gate, &expert.up, &expert.down});
  }
  return all;
}

std::optional<StatePart> Node::state() const {
  if (const auto* conv = std::get_if<op::ShortConv>(&op)) return conv->state();
  if (const auto* rule = std::get_if<op::DeltaRule>(&op)) return rule->state();
  return std::nullopt;
}

Segment Graph::body() const {
  size_t begin = 0;
  while (begin < nodes.size() && std::holds_alternative<op::Input>(nodes[begin].op)) ++begin;
  return {begin, nodes.size()};
}

std::vector<op::PagedAttention> Graph::kv_parts() const {
  std::vector<op::PagedAttention> parts;
  for (const Node& node : nodes) {
    if (const auto* attention = std::get_if<op::PagedAttention>(&node.op)) parts.push_back(*attention);
  }
  std::ranges::sort(parts, {}, &op::PagedAttention::part);
  return parts;
}

std::vector<StatePart> Graph::state_parts() const {
  std::vector<StatePart> parts;
  for (const Node& node : nodes) {
    if (const auto state = node.state()) parts.push_back(*state);
  }
  std::ranges::sort(parts, {}, &StatePart::part);
  return parts;
}

size_t Graph::merged_rows() const {
  for (const Node& node : nodes) {
    if (const auto* merge = std::get_if<op::MergeRows>(&node.op)) return merge->count;
  }
  return 1;
}

bool Graph::escapes(Value value, Segment segment) const {
  const std::vector<size_t>& readers = (*this)[value].readers;
  return value == result() || (!readers.empty() && readers.back() >= segment.end);
}

}  // namespace triga
