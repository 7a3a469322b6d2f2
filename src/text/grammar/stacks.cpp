#include "text/grammar/stacks.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace triga::grammar {
namespace {

constexpr size_t kFirstSlots = 1024;
constexpr size_t kMaxMergeDepth = 64;  // deeper stacks stay apart, which costs only time

// All of a frame but what is below it.
std::tuple<uint64_t, uint64_t, uint32_t> top_of(const Frame& frame) {
  const TextPosition& at = frame.at;
  return {uint64_t{frame.rule.index} << 32 | at.state, uint64_t{at.length} << 32 | at.bits,
          uint32_t{at.phase} << 16 | at.bytes};
}

}  // namespace

Stacks::Stacks() : frames_{{{Frame::kFork - 1}, {}, kEmpty}}, slots_(kFirstSlots, kEmpty) {}

size_t Stacks::slot_of(const Frame& frame) const {
  const auto top = top_of(frame);
  uint64_t hash = 0;
  for (const uint64_t word : {get<0>(top), get<1>(top), uint64_t{get<2>(top)} << 32 | frame.below}) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  for (;; ++hash) {
    const size_t slot = hash & (slots_.size() - 1);
    const Frame& there = frames_[slots_[slot]];
    if (slots_[slot] == kEmpty || (there.below == frame.below && top_of(there) == top)) return slot;
  }
}

StackId Stacks::push(const Frame& frame) {
  if (2 * frames_.size() > slots_.size()) {
    slots_.assign(4 * slots_.size(), kEmpty);
    for (StackId id = 1; id < frames_.size(); ++id) slots_[slot_of(frames_[id])] = id;
  }
  StackId& slot = slots_[slot_of(frame)];
  if (slot == kEmpty) {
    slot = static_cast<StackId>(frames_.size());
    frames_.push_back(frame);
  }
  return slot;
}

StackId Stacks::fork(std::span<const StackId> stacks) {
  StackId all = stacks[0];
  for (const StackId stack : stacks.subspan(1)) all = push({{Frame::kFork}, {stack}, all});
  return all;
}

size_t Stacks::merge(std::vector<StackId>& stacks, size_t depth) {
  for (size_t i = 0; i < stacks.size(); ++i) {
    for (; frames_[stacks[i]].is_fork(); stacks[i] = frames_[stacks[i]].below) {
      stacks.push_back(frames_[stacks[i]].at.state);
    }
  }
  size_t work = stacks.size();
  std::ranges::sort(stacks, {}, [&](StackId id) { return std::pair(top_of(frames_[id]), id); });
  stacks.erase(std::unique(stacks.begin(), stacks.end()), stacks.end());
  if (depth == kMaxMergeDepth) return work;

  size_t kept = 0;
  for (size_t first = 0, end = 0; first < stacks.size(); first = end) {
    Frame frame = frames_[stacks[first]];
    while (end < stacks.size() && top_of(frames_[stacks[end]]) == top_of(frame)) ++end;
    if (end - first > 1) {
      std::vector<StackId> below;
      for (size_t i = first; i < end; ++i) below.push_back(frames_[stacks[i]].below);
      work += merge(below, work > kMaxMaskSteps ? kMaxMergeDepth : depth + 1);
      frame.below = fork(below);
      stacks[first] = push(frame);
    }
    stacks[kept++] = stacks[first];
  }
  stacks.resize(kept);
  return work;
}

void Stacks::keep_only(std::span<StackId> stacks) {
  std::vector<bool> is_live(frames_.size());
  for (const StackId id : stacks) is_live[id] = true;
  for (size_t id = frames_.size() - 1; id > kEmpty; --id) {
    if (!is_live[id]) continue;
    is_live[frames_[id].below] = true;
    if (frames_[id].is_fork()) is_live[frames_[id].at.state] = true;
  }
  Stacks kept;
  std::vector<StackId> new_id(frames_.size(), kEmpty);
  for (StackId id = 1; id < frames_.size(); ++id) {
    if (!is_live[id]) continue;
    Frame frame = frames_[id];
    frame.below = new_id[frame.below];
    if (frame.is_fork()) frame.at.state = new_id[frame.at.state];
    new_id[id] = kept.push(frame);
  }
  for (StackId& id : stacks) id = new_id[id];
  *this = std::move(kept);
}

}  // namespace triga::grammar
