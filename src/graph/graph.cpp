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

bool Graph::escapes(Value value, Segment segment) const {
  const std::vector<size_t>& readers = (*this)[value].readers;
  return value == result() || (!readers.empty() && readers.back() >= segment.end);
}

}  // namespace triga
