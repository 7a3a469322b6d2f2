// The stacks of a pushdown automaton, as one graph in which equal stacks are one frame.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/text_language.h"

namespace triga::grammar {

using StackId = uint32_t;

// What is left of a rule, and what comes after it.
struct Frame {
  // In place of a rule: the stack is either `below` or the one in `at.state`.
  static constexpr uint32_t kFork = UINT32_MAX;

  Rule rule;
  // For a literal, a sequence or a repeat only `state` is used: the bytes, parts or times that are done.
  TextPosition at;
  StackId below;

  bool is_fork() const { return rule.index == kFork; }
};

class Stacks {
 public:
  static constexpr StackId kEmpty = 0;

  Stacks();

  size_t size() const { return frames_.size(); }
  const Frame& operator[](StackId id) const { return frames_[id]; }

  StackId push(const Frame& frame);
  // Joins the stacks whose top frames differ only in what is below them, and sorts the rest. Without this,
  // the readings of a recursive union would double at each level. Returns the work done.
  size_t merge(std::vector<StackId>& stacks, size_t depth = 0);
  // Forgets all but these stacks, and renumbers them.
  void keep_only(std::span<StackId> stacks);

 private:
  size_t slot_of(const Frame& frame) const;
  StackId fork(std::span<const StackId> stacks);

  std::vector<Frame> frames_;   // a frame refers only to earlier ones
  std::vector<StackId> slots_;  // an open hash table; kEmpty marks a free slot
};

}  // namespace triga::grammar
