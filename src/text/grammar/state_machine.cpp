#include "text/grammar/state_machine.h"

#include <algorithm>
#include <utility>

namespace triga::grammar {
namespace {

// Together they keep a matcher to a few megabytes between tokens.
constexpr size_t kStatesBeforeCompacting = 4096;
constexpr size_t kStacksBeforeCompacting = 100'000;

}  // namespace

StateMachine::StateMachine(const Rules& rules) : rules_(rules) { reset_states(); }

void StateMachine::reset_states() {
  ids_.clear();
  states_.clear();
  next_.clear();
  stacks_in_states_ = 0;
  intern({});
  std::ranges::fill(next_, kDead);
}

void StateMachine::spend(size_t work) {
  work_ += work;
  if (work_ <= kMaxMaskSteps) return;
  pending_.clear();
  fail(ErrorKind::kLimitExceeded,
       "the grammar is too ambiguous: one token takes more than the limit of {} steps", kMaxMaskSteps);
}

StateId StateMachine::start(Rule root) {
  enter(root, Stacks::kEmpty);
  return settle();
}

// Keeps a stack that reads something next, and queues those that it stands for without reading.
void StateMachine::unfold(StackId stack) {
  const Frame frame = stacks_[stack];
  const uint32_t done = frame.at.state;
  if (stack == Stacks::kEmpty) {
    settled_.push_back(stack);
    return;
  }
  if (frame.is_fork()) {
    pending_.insert(pending_.end(), {frame.at.state, frame.below});
    return;
  }
  const RuleNode& node = rules_[frame.rule];
  const auto with_done = [&](uint32_t count) { return stacks_.push({frame.rule, {count}, frame.below}); };
  switch (node.kind) {
    case RuleNode::kLiteral:
    case RuleNode::kToken: settled_.push_back(stack); break;
    case RuleNode::kText:
      settled_.push_back(stack);
      if (node.text->may_end(frame.at)) pending_.push_back(frame.below);
      break;
    case RuleNode::kSequence:
      if (node.parts.empty()) {
        pending_.push_back(frame.below);
      } else {
        enter(node.parts[done], done + 1 == node.parts.size() ? frame.below : with_done(done + 1));
      }
      break;
    case RuleNode::kChoice:
      for (const Rule option : node.parts) enter(option, frame.below);
      break;
    case RuleNode::kRepeat: {
      const bool is_enough = done >= node.times.least;
      if (is_enough) pending_.push_back(frame.below);
      if (done < node.times.most) {
        enter(node.parts[0], is_enough && node.times.most == kNoLimit ? stack : with_done(done + 1));
      }
      break;
    }
  }
}

// The state of the pending stacks.
StateId StateMachine::settle() {
  if (pending_.empty()) return kDead;
  ++round_;
  settled_.clear();
  while (!pending_.empty()) {
    spend(1);
    const StackId stack = pending_.back();
    pending_.pop_back();
    if (stack >= seen_in_round_.size()) seen_in_round_.resize(2 * stacks_.size());
    if (std::exchange(seen_in_round_[stack], round_) != round_) unfold(stack);
  }
  spend(stacks_.merge(settled_));
  if (settled_.size() > kMaxReadings) {
    fail(ErrorKind::kLimitExceeded,
         "the grammar is too ambiguous: the text has more than the limit of {} readings", kMaxReadings);
  }
  return intern(settled_);
}

StateId StateMachine::intern(std::span<const StackId> stacks) {
  key_.assign(stacks.begin(), stacks.end());
  if (const auto known = ids_.find(key_); known != ids_.end()) return known->second;
  if (states_.size() == kUnknown) {
    fail(ErrorKind::kLimitExceeded,
         "the grammar is too ambiguous: one token takes more than the limit of {} states", kUnknown);
  }
  const auto entry = ids_.emplace(key_, static_cast<StateId>(states_.size())).first;
  states_.emplace_back(entry->first);
  next_.resize(next_.size() + 256, kUnknown);
  stacks_in_states_ += stacks.size();
  return entry->second;
}

StateId StateMachine::find_next(StateId state, uint8_t byte) {
  spend(states_[state].size());
  ByteRun alike;
  for (const StackId stack : states_[state]) {
    if (stack == Stacks::kEmpty) continue;
    Frame frame = stacks_[stack];
    const RuleNode& node = rules_[frame.rule];
    if (node.kind == RuleNode::kLiteral) {
      const auto wanted = static_cast<uint8_t>(node.bytes[frame.at.state]);
      if (!alike.split(byte, wanted, wanted)) continue;
      pending_.push_back(++frame.at.state == node.bytes.size() ? frame.below : stacks_.push(frame));
    } else if (node.kind == RuleNode::kText) {
      const std::optional<TextPosition> at = node.text->step(frame.at, byte, alike);
      if (at) pending_.push_back(stacks_.push({frame.rule, *at, frame.below}));
    }
  }
  const StateId next = settle();
  std::fill_n(&next_[size_t{state} * 256 + alike.first], alike.last - alike.first + 1, next);
  return next;
}

StateId StateMachine::next_by_token(StateId state, TokenId id) {
  for (const StackId stack : states_[state]) {
    if (stack == Stacks::kEmpty) continue;
    const RuleNode& node = rules_[stacks_[stack].rule];
    if (node.kind == RuleNode::kToken && node.token == id) pending_.push_back(stacks_[stack].below);
  }
  return settle();
}

StateId StateMachine::after_ending(StateId state, StackId stack) {
  for (const StackId other : states_[state])
    pending_.push_back(other == stack ? stacks_[stack].below : other);
  return settle();
}

StateId StateMachine::generalized(StateId state, size_t bytes) {
  settled_.assign(states_[state].begin(), states_[state].end());
  for (StackId& stack : settled_) {
    if (stack == Stacks::kEmpty) continue;
    const Frame frame = stacks_[stack];
    if (const auto& text = rules_[frame.rule].text)
      stack = stacks_.push({frame.rule, text->generalized(frame.at, bytes), frame.below});
  }
  return intern(settled_);
}

bool StateMachine::may_end(StateId state) const {
  return states_[state].find(char32_t{Stacks::kEmpty}) != std::u32string_view::npos;
}

bool StateMachine::is_large() const {
  return states_.size() > kStatesBeforeCompacting ||
         stacks_.size() + stacks_in_states_ > kStacksBeforeCompacting + 2 * stacks_kept_;
}

StateId StateMachine::compact(StateId state) {
  std::vector<StackId> live(states_[state].begin(), states_[state].end());
  stacks_.keep_only(live);
  stacks_kept_ = stacks_.size();
  seen_in_round_ = {};
  reset_states();
  return intern(live);
}

}  // namespace triga::grammar
