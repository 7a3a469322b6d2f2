#include "formats/qairt/graph_names.h"

#include "base/error.h"
#include "base/spelling.h"

namespace triga::qairt {
namespace {

// Takes `label` and the number after it off the end of `name`.
std::optional<size_t> take_last_number(std::string_view& name, std::string_view label) {
  const size_t at = name.rfind(label);
  if (at == std::string_view::npos) return std::nullopt;
  const std::optional<size_t> number = parse_unsigned(name.substr(at + label.size()));
  if (number) name = name.substr(0, at);
  return number;
}

}  // namespace

std::optional<GraphName> parse_graph_name(std::string_view name) {
  const std::optional<size_t> total = take_last_number(name, "_of_");
  const std::optional<size_t> number = take_last_number(name, "_");
  if (!total || !number) return std::nullopt;
  const ShardPlace place{*number, *total};
  if (name == "prompt" || name == "token") return GraphName{place, std::nullopt};
  const std::optional<size_t> context = take_last_number(name, "_cl");
  const std::optional<size_t> rows = take_last_number(name, "ar");
  if (!context || !rows || !(name.empty() || name.ends_with('_'))) return std::nullopt;
  return GraphName{place, GraphSize{*rows, *context}};
}

std::string spell_graph_name(GraphSize size, ShardPlace place, bool with_phase) {
  const std::string_view phase = size.rows == 1 ? "token_" : "prompt_";
  return fmt::format("{}ar{}_cl{}_{}_of_{}", with_phase ? phase : "", size.rows, size.context, place.number,
                     place.total);
}

std::optional<ShardPlace> parse_shard_file_name(std::string_view name) {
  name = name.substr(0, name.rfind(".bin"));
  const std::optional<size_t> total = take_last_number(name, "_of_");
  std::optional<size_t> number = take_last_number(name, "part_");
  if (!number) number = take_last_number(name, "part");
  return total && number ? std::optional(ShardPlace{*number, *total}) : std::nullopt;
}

}  // namespace triga::qairt
