#pragma once

#include <memory>
#include <string_view>

#include "graph/graph.h"

namespace triga {

// Picks the nodes whose op or name a regular expression matches in full. An empty one picks none.
class OpFilter {
 public:
  // Throws if the pattern is malformed.
  explicit OpFilter(std::string_view pattern);

  // Throws if the pattern takes too long to decide.
  bool picks(const Node& node) const { return matches(node.op_name()) || matches(node.name); }

 private:
  bool matches(std::string_view text) const;

  std::shared_ptr<void> code_;  // PCRE2's
};

}  // namespace triga
