// Rules for JSON's brackets, commas and white space.
#pragma once

#include <optional>
#include <span>

#include "text/grammar/rules.h"

namespace triga::grammar {

struct Member {
  Rule rule;
  bool is_required;
};

enum class Brackets { kSquare, kCurly };

// White space may follow an opening bracket, a comma or a colon, and may come before a closing bracket.
class JsonSyntax {
 public:
  explicit JsonSyntax(Rules& rules);

  Rule quoted(Rule text);
  // `name` has no quotes. The opening one is left for selection(), where all the names share it: otherwise
  // each
  // length of the white space before it would be a state with every name in it.
  Rule property(Rule name, Rule value);
  // The items of `prefix` in order, and then `rest` again and again.
  Rule array(std::span<const Rule> prefix, Rule rest, CountRange count);
  // Some of the members in order, and then `extra` again and again. Extras may repeat one another, so all of
  // them count as one towards `count.least`.
  Rule selection(Brackets brackets, std::span<const Member> members, std::optional<Rule> extra,
                 CountRange count);

 private:
  Rule enclosed(Brackets brackets, Rule contents, bool may_be_empty);
  Rule closing(Brackets brackets);
  Rule further(Rule item, CountRange count, uint32_t written);

  Rules& rules_;
  Rule comma_;
};

}  // namespace triga::grammar
