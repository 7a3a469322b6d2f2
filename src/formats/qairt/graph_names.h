// What Qualcomm's exporter puts into the names of graphs and of shards' files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/qairt/bundle.h"

namespace triga::qairt {

// The "2_of_4" at the end of a name.
struct ShardPlace {
  size_t number = 0;  // from 1
  size_t total = 0;

  bool operator==(const ShardPlace&) const = default;
};

struct GraphName {
  ShardPlace place;
  // Empty in "prompt_2_of_4" and "token_2_of_4", which are no graphs' names: older exports list a sample of
  // each phase so.
  std::optional<GraphSize> size;
};

// Empty for a name that is not of the form "[prompt_|token_]ar128_cl4096_2_of_4".
std::optional<GraphName> parse_graph_name(std::string_view name);
std::string spell_graph_name(GraphSize size, ShardPlace place, bool with_phase);

// Of a name that ends as "part2_of_4.bin" or "part_2_of_4.bin" does.
std::optional<ShardPlace> parse_shard_file_name(std::string_view name);

}  // namespace triga::qairt
