#include "text/grammar/json_syntax.h"

#include <algorithm>
#include <vector>

namespace triga::grammar {

JsonSyntax::JsonSyntax(Rules& rules)
    : rules_(rules), comma_(rules.sequence({rules.literal(","), rules.space()})) {}

Rule JsonSyntax::quoted(Rule text) {
  return rules_.sequence({rules_.literal("\""), text, rules_.literal("\"")});
}

Rule JsonSyntax::property(Rule name, Rule value) {
  return rules_.sequence({name, rules_.literal("\":"), rules_.space(), value});
}

Rule JsonSyntax::closing(Brackets brackets) {
  return rules_.sequence({rules_.space(), rules_.literal(brackets == Brackets::kSquare ? "]" : "}")});
}

// `contents` ends with the closing bracket.
Rule JsonSyntax::enclosed(Brackets brackets, Rule contents, bool may_be_empty) {
  const Rule filled = rules_.sequence({rules_.space(), contents});
  return rules_.sequence({rules_.literal(brackets == Brackets::kSquare ? "[" : "{"),
                          may_be_empty ? rules_.choice({closing(brackets), filled}) : filled});
}

// More items, each after a comma, until the count is in its range.
Rule JsonSyntax::further(Rule item, CountRange count, uint32_t written) {
  if (written > count.most) return rules_.choice({});
  return rules_.repeat(rules_.sequence({comma_, item}),
                       {count.least - std::min(count.least, written),
                        count.most == kNoLimit ? kNoLimit : count.most - written});
}

Rule JsonSyntax::array(std::span<const Rule> prefix, Rule rest, CountRange count) {
  if (prefix.empty()) prefix = {&rest, 1};
  prefix = prefix.first(std::clamp<size_t>(count.most, 1, prefix.size()));
  const Rule close = closing(Brackets::kSquare);
  Rule after = rules_.sequence({further(rest, count, static_cast<uint32_t>(prefix.size())), close});
  for (size_t written = prefix.size() - 1; written > 0; --written) {
    after = rules_.sequence({comma_, prefix[written], after});
    if (written >= count.least) after = rules_.choice({close, after});
  }
  return enclosed(Brackets::kSquare, rules_.sequence({prefix[0], after}), count.least == 0);
}

Rule JsonSyntax::selection(Brackets brackets, std::span<const Member> members, std::optional<Rule> extra,
                           CountRange count) {
  const auto required = static_cast<size_t>(std::ranges::count_if(members, &Member::is_required));
  if (count.least <= required) count.least = 0;
  if (!extra && count.most >= members.size()) count.most = kNoLimit;
  // Members are counted only as far as the bounds can tell the difference.
  const size_t top = std::min<size_t>(count.most == kNoLimit ? count.least : count.most, members.size());
  const Rule close = closing(brackets);
  const Rule opener = rules_.literal(brackets == Brackets::kCurly ? "\"" : "");

  // from[n]: one of the members from the current one on, and all that follows, when n are already written.
  std::vector<Rule> from(top + 1, rules_.choice({}));
  for (uint32_t written = 0; extra && written <= top; ++written) {
    if (written + 1 >= count.least)
      from[written] =
          rules_.sequence({*extra, further(rules_.sequence({opener, *extra}), count, written + 1), close});
  }
  bool more_are_required = false;
  for (size_t i = members.size(); i-- > 0;) {
    for (size_t written = 0; written <= std::min(i, top); ++written) {
      const size_t then = std::min(written + 1, top);
      Rule after = rules_.sequence({comma_, opener, from[then]});
      if (!more_are_required && then >= count.least) after = rules_.choice({close, after});
      const Rule taken = written < count.most ? rules_.sequence({members[i].rule, after}) : rules_.choice({});
      from[written] = members[i].is_required ? taken : rules_.choice({taken, from[written]});
    }
    more_are_required |= members[i].is_required;
  }
  return enclosed(brackets, rules_.sequence({opener, from[0]}), required == 0 && count.least == 0);
}

}  // namespace triga::grammar
