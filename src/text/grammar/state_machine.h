// A deterministic automaton over bytes, built from the rules as it is walked. A state is a set of stacks,
// each with a literal, a text or a token on top.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "text/grammar/rules.h"
#include "text/grammar/stacks.h"

namespace triga::grammar {

using StateId = uint16_t;

// Calls that make states throw kLimitExceeded if the grammar is too ambiguous.
class StateMachine {
 public:
  static constexpr StateId kDead = 0;

  explicit StateMachine(const Rules& rules);

  StateId start(Rule root);
  StateId next(StateId state, uint8_t byte) {
    const StateId known = next_[size_t{state} * 256 + byte];
    return known != kUnknown ? known : find_next(state, byte);
  }
  StateId next_by_token(StateId state, TokenId id);
  // As `state`, but with the rule on top of `stack` ended at once.
  StateId after_ending(StateId state, StackId stack);

  // A state that allows the same next `bytes`, and that a long string does not leave at every character.
  StateId generalized(StateId state, size_t bytes);

  bool may_end(StateId state) const;
  // Lasts until compact(). The empty stack is among them if the text may end.
  std::u32string_view stacks(StateId state) const { return states_[state]; }
  const Frame& top(StackId stack) const { return stacks_[stack]; }

  // The limit on work counts from here.
  void begin_token() { work_ = 0; }
  bool is_large() const;
  // Forgets every other state, and returns this one's new id.
  StateId compact(StateId state);

 private:
  static constexpr StateId kUnknown = UINT16_MAX;

  void reset_states();
  void spend(size_t work);
  void enter(Rule rule, StackId below) { pending_.push_back(stacks_.push({rule, {}, below})); }
  void unfold(StackId stack);
  StateId settle();
  StateId intern(std::span<const StackId> stacks);
  StateId find_next(StateId state, uint8_t byte);

  const Rules& rules_;
  Stacks stacks_;
  std::unordered_map<std::u32string, StateId> ids_;
  std::vector<std::u32string_view> states_;  // views of the keys in ids_
  std::vector<StateId> next_;                // [states, 256]
  size_t stacks_in_states_ = 0;
  size_t stacks_kept_ = 0;  // by the last compact()
  size_t work_ = 0;

  // For settle().
  std::vector<StackId> pending_;
  std::vector<StackId> settled_;
  std::vector<uint64_t> seen_in_round_;  // [stacks]
  uint64_t round_ = 0;
  std::u32string key_;
};

}  // namespace triga::grammar
