// A context-free grammar over bytes and tokens, as a graph.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/text_language.h"

namespace triga::grammar {

struct RuleNode {
  enum Kind { kLiteral, kToken, kText, kSequence, kChoice, kRepeat };

  Kind kind;
  std::vector<Rule> parts;
  std::string bytes;  // of a literal; never empty
  TokenId token = 0;
  CountRange times;
  std::unique_ptr<const TextLanguage> text;
  bool can_finish = false;  // set by prune()
};

// No rule may reach itself without reading a byte.
class Rules {
 public:
  Rule literal(std::string_view bytes);
  Rule token(TokenId id);
  Rule text(const Automaton& automaton, CountRange length = {}, Spelling spelling = Spelling::kPlain);
  Rule sequence(std::vector<Rule> parts);
  Rule choice(std::vector<Rule> options);
  Rule repeat(Rule rule, CountRange times);
  Rule space();

  // Gives a choice another option, which is how rules come to be recursive. Only until the next prune().
  void add_option(Rule choice, Rule option);
  // Cuts off the rules that no text can finish, so that a matcher never enters one.
  void prune();

  const RuleNode& operator[](Rule rule) const { return nodes_[rule.index]; }
  Budget& budget() { return budget_; }

 private:
  Rule add(RuleNode node);

  std::vector<RuleNode> nodes_;
  size_t pruned_ = 0;  // how many nodes prune() has seen
  std::unordered_map<std::string, Rule> literals_;
  std::optional<Rule> space_;
  Budget budget_;
};

class Grammar {
 public:
  Rules rules;
  Rule root;
  std::vector<TokenId> reserved;  // sorted; they never count as bytes
  std::shared_ptr<const TokenTable> tokens;
};

}  // namespace triga::grammar
