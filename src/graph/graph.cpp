#include "graph/graph.h"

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

bool Graph::escapes(Value value, Segment segment) const {
  const std::vector<size_t>& readers = (*this)[value].readers;
  return value == result() || (!readers.empty() && readers.back() >= segment.end);
}

}  // namespace triga
