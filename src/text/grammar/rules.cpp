#include "text/grammar/rules.h"

#include <utility>

#include "text/grammar/regex.h"

namespace triga::grammar {
namespace {

// How many of its parts must be able to finish before the node can.
size_t parts_needed(const RuleNode& node) {
  switch (node.kind) {
    case RuleNode::kSequence: return node.parts.size();
    case RuleNode::kChoice: return 1;
    case RuleNode::kRepeat: return node.times.empty() ? SIZE_MAX : size_t{node.times.least > 0};
    case RuleNode::kText: return node.text->empty() ? SIZE_MAX : 0;
    default: return 0;
  }
}

}  // namespace

Rule Rules::add(RuleNode node) {
  if (nodes_.size() == kMaxRules) {
    fail(ErrorKind::kLimitExceeded, "the grammar has more than the limit of {} rules", kMaxRules);
  }
  budget_.spend(32 + node.parts.size() + node.bytes.size());
  nodes_.push_back(std::move(node));
  return {static_cast<uint32_t>(nodes_.size() - 1)};
}

Rule Rules::literal(std::string_view bytes) {
  if (bytes.empty()) return sequence({});
  std::string key(bytes);
  if (const auto known = literals_.find(key); known != literals_.end()) return known->second;
  const Rule rule = add({.kind = RuleNode::kLiteral, .bytes = key});
  literals_.emplace(std::move(key), rule);
  return rule;
}

Rule Rules::token(TokenId id) { return add({.kind = RuleNode::kToken, .token = id}); }

Rule Rules::text(const Automaton& automaton, CountRange length, Spelling spelling) {
  if (length.empty()) return choice({});
  return add({.kind = RuleNode::kText,
              .text = std::make_unique<const TextLanguage>(automaton, length, spelling, budget_)});
}

Rule Rules::sequence(std::vector<Rule> parts) { return add({RuleNode::kSequence, std::move(parts)}); }
Rule Rules::choice(std::vector<Rule> options) { return add({RuleNode::kChoice, std::move(options)}); }

Rule Rules::repeat(Rule rule, CountRange times) {
  return add({.kind = RuleNode::kRepeat, .parts = {rule}, .times = times});
}

Rule Rules::space() {
  if (!space_) space_ = text(compile_regex(R"(^( {0,2}|(\r?\n){1,2}( {0,64}|\t{0,16}))$)", budget_));
  return *space_;
}

void Rules::add_option(Rule choice, Rule option) {
  TRIGA_CHECK(choice.index >= pruned_ && nodes_[choice.index].kind == RuleNode::kChoice);
  nodes_[choice.index].parts.push_back(option);
}

void Rules::prune() {
  const size_t first = std::exchange(pruned_, nodes_.size());
  std::vector<size_t> needed(pruned_ - first);
  std::vector<std::vector<size_t>> users(needed.size());
  std::vector<size_t> finishing;
  for (size_t i = 0; i < needed.size(); ++i) {
    const RuleNode& node = nodes_[first + i];
    needed[i] = parts_needed(node);
    for (const Rule part : node.parts) {
      if (part.index >= first) {
        users[part.index - first].push_back(i);
      } else if (nodes_[part.index].can_finish && needed[i] > 0) {
        --needed[i];
      }
    }
    if (needed[i] == 0) finishing.push_back(i);
  }
  for (size_t i = 0; i < finishing.size(); ++i) {
    nodes_[first + finishing[i]].can_finish = true;
    for (const size_t user : users[finishing[i]]) {
      if (needed[user] == 0) continue;
      if (--needed[user] == 0) finishing.push_back(user);
    }
  }
  for (size_t i = first; i < pruned_; ++i) {
    RuleNode& node = nodes_[i];
    const auto is_stuck = [&](Rule part) { return !nodes_[part.index].can_finish; };
    if (node.kind == RuleNode::kChoice) std::erase_if(node.parts, is_stuck);
    if (node.kind == RuleNode::kRepeat && is_stuck(node.parts[0])) node.times.most = 0;
  }
}

}  // namespace triga::grammar
