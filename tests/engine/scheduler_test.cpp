#include "triga/scheduler.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/options.h"
#include "engine/step_scheduler.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

size_t pick(size_t least, size_t most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

using Tokens = std::vector<TokenId>;
constexpr TokenId kEnd = 2;
constexpr size_t kLongestPiece = 12;

enum class Pieces { kNone, kCausal, kTwoWay };

// Plays the runner: it keeps a KV cache in which each place, and each slot of state, holds all the tokens up
// to its own, and checks all that a step promises.
class Simulation {
 public:
  Simulation(const LLMOptions& sizes, const CachePlan& plan, Pieces pieces)
      : sizes_(sizes),
        plan_(plan),
        pieces_(pieces),
        scheduler_(sizes, plan, {kEnd}, pieces == Pieces::kTwoWay),
        cache_(capacity()),
        window_cache_(plan.sizes.window_blocks * sizes.block_size_tokens),
        slots_(plan.sizes.slots) {}

  size_t capacity() const { return sizes_.max_model_len; }
  bool idle() const { return requests_.empty(); }
  KvSizes free() const {
    const CacheLedger& ledger = scheduler_.ledger();
    return {ledger.blocks().free_blocks(), ledger.windows().free_items(), ledger.slots().free_items()};
  }

  // Prompts often start alike, or go on from an earlier sequence.
  void add(size_t prompt_size, size_t max_tokens, size_t first_scored = 0) {
    Tokens prompt = pick(0, 1) == 0 ? Tokens() : latest_;
    prompt.resize(prompt_size);
    prompt[pick(0, prompt_size - 1)] = static_cast<TokenId>(pick(0, kEnd));
    if (pieces_ != Pieces::kNone) add_pieces(prompt);
    if (max_tokens == 0) scheduler_.add_scoring(next_id_, prompt, first_scored);
    const size_t room = max_tokens == 0 ? 0 : scheduler_.add(next_id_, prompt, max_tokens);
    RC_ASSERT(room == std::min(max_tokens, capacity() - prompt_size));
    if (pieces_ != Pieces::kNone && pick(0, 5) == 0) scheduler_.keep_private(next_id_);
    requests_[next_id_++] = {prompt_size, room, room == 0 ? first_scored : prompt_size - 1, prompt};
  }

  // As an engine does when a step fails, leaving anything in what it was to write.
  void fail_step() {
    const std::span<const ScheduledSequence> step = scheduler_.schedule();
    for (const ScheduledSequence& sequence : step) {
      for (size_t position = sequence.cached; position < sequence.tokens.size(); ++position) {
        place(cache_, sequence.blocks, position).clear();
        if (plan_.window != 0) place(window_cache_, sequence.window_blocks, position).clear();
      }
      if (!slots_.empty()) slots_.at(sequence.state_to).clear();
    }
    for (const ScheduledSequence& sequence : step) remove(sequence.request_id);
    scheduler_.reset_prefix_cache();
    decoding_.clear();
  }

  void remove(RequestId id) {
    scheduler_.remove(id);
    requests_.erase(id);
  }

  void step() {
    const size_t preemptions = scheduler_.num_preemptions();
    const std::span<const ScheduledSequence> step = scheduler_.schedule();
    RC_ASSERT(step.empty() == idle());
    RC_ASSERT(step.size() <= sizes_.max_num_seqs);

    std::set<RequestId> stalled = std::exchange(decoding_, {});
    size_t tokens = 0;
    size_t outputs = 0;
    size_t new_pieces = 0;
    auto oldest = requests_.begin();
    for (const ScheduledSequence& sequence : step) {
      // First come, first served. Only a piece of media may have to let a step pass.
      if (pieces_ != Pieces::kNone && &sequence != step.data())
        oldest = std::find_if(oldest, requests_.end(),
                              [&](const auto& entry) { return entry.first == sequence.request_id; });
      RC_ASSERT(oldest != requests_.end());
      RC_ASSERT(sequence.request_id == (oldest++)->first);
      new_pieces += check_pieces(sequence) ? 1 : 0;
      tokens += sequence.tokens.size() - sequence.cached;
      outputs += sequence.outputs;
      stalled.erase(sequence.request_id);
    }
    RC_ASSERT(new_pieces <= size_t{1});
    attend(step, cache_, &ScheduledSequence::blocks, SIZE_MAX);
    if (plan_.window != 0) attend(step, window_cache_, &ScheduledSequence::window_blocks, plan_.window);
    if (!slots_.empty()) recur(step);
    const size_t overshoot = pieces_ == Pieces::kTwoWay ? kLongestPiece : 0;
    RC_ASSERT(tokens <= sizes_.scheduler_config.max_num_batched_tokens + overshoot);
    RC_ASSERT(outputs <= max_output_rows(sizes_) + overshoot);
    std::erase_if(stalled, [&](RequestId id) { return !requests_.contains(id); });
    RC_ASSERT(stalled.size() <= scheduler_.num_preemptions() - preemptions);  // no prompt holds up a decode

    for (const ScheduledSequence& sequence : step) update(sequence);
  }

 private:
  struct Request {
    size_t size;
    size_t room;
    size_t next_output;
    Tokens prompt;
  };

  // Each has an id of its own, so no run grows past the longest.
  void add_pieces(Tokens& prompt) {
    for (size_t count = pick(0, 3); count != 0; --count) {
      const size_t first = pick(0, prompt.size() - 1);
      std::fill_n(prompt.begin() + first, std::min(pick(1, kLongestPiece), prompt.size() - first),
                  --last_piece_);
    }
  }

  // Says whether it starts one.
  bool check_pieces(const ScheduledSequence& sequence) const {
    const auto read = sequence.tokens.subspan(sequence.cached);
    const auto first = std::ranges::find_if(read, [](TokenId id) { return id < 0; });
    const auto after = std::find_if(first, read.end(), [&](TokenId id) { return id != *first; });
    RC_ASSERT(std::all_of(after, read.end(), [](TokenId id) { return id >= 0; }));  // one piece a step
    const Tokens& prompt = requests_.at(sequence.request_id).prompt;
    if (pieces_ == Pieces::kTwoWay && read.back() < 0 && sequence.tokens.size() < prompt.size())
      RC_ASSERT(prompt[sequence.tokens.size()] != read.back());
    return first != read.end() &&
           (first != read.begin() || sequence.cached == 0 || prompt[sequence.cached - 1] != *first);
  }

  Tokens& place(std::vector<Tokens>& cache, std::span<const uint32_t> blocks, size_t position) const {
    const size_t size = sizes_.block_size_tokens;
    if (position / size >= blocks.size()) RC_FAIL("a table is too short");
    return cache.at(blocks[position / size] * size + position % size);
  }

  // What a sequence reads is there before the step, and no other sequence writes over anything of its own.
  void attend(std::span<const ScheduledSequence> step, std::vector<Tokens>& cache,
              std::span<const uint32_t> ScheduledSequence::* table, size_t window) const {
    enum Pass { kReadCached, kWrite, kReadAll };
    for (const Pass pass : {kReadCached, kWrite, kReadAll}) {
      for (const ScheduledSequence& sequence : step) {
        RC_ASSERT(sequence.cached < sequence.tokens.size());
        const size_t begin = sequence.cached - (pass == kWrite ? 0 : std::min(sequence.cached, window - 1));
        const size_t end = pass == kReadCached ? sequence.cached : sequence.tokens.size();
        for (size_t position = begin; position < end; ++position) {
          Tokens& held = place(cache, sequence.*table, position);
          const auto prefix = sequence.tokens.first(position + 1);
          if (pass == kWrite) held.assign(prefix.begin(), prefix.end());
          if (!std::ranges::equal(held, prefix)) RC_FAIL("a token sees keys that are not its sequence's");
        }
      }
    }
  }

  void recur(std::span<const ScheduledSequence> step) {
    for (const ScheduledSequence& sequence : step) {
      if (sequence.cached != 0)
        RC_ASSERT(std::ranges::equal(slots_.at(sequence.state_from), sequence.tokens.first(sequence.cached)));
      for (const ScheduledSequence& other : step)
        RC_ASSERT(&other == &sequence ||
                  (other.state_to != sequence.state_to && other.state_to != sequence.state_from));
      slots_.at(sequence.state_to).assign(sequence.tokens.begin(), sequence.tokens.end());
    }
  }

  // Each wanted position gets its logits once, in order, whatever was preempted.
  void update(const ScheduledSequence& sequence) {
    latest_.assign(sequence.tokens.begin(), sequence.tokens.end());
    if (sequence.outputs == 0) return;
    Request& request = requests_.at(sequence.request_id);
    RC_ASSERT(sequence.tokens.size() - sequence.outputs == request.next_output);
    request.next_output += sequence.outputs;
    if (request.next_output != request.size) return;
    if (request.room <= 1) return remove(sequence.request_id);
    scheduler_.append(sequence.request_id, pick(0, 9) == 0 ? 1 : 0);
    decoding_.insert(sequence.request_id);
    ++request.size;
    --request.room;
  }

  LLMOptions sizes_;
  CachePlan plan_;
  Pieces pieces_;
  StepScheduler scheduler_;
  std::vector<Tokens> cache_;
  std::vector<Tokens> window_cache_;
  std::vector<Tokens> slots_;
  Tokens latest_;
  std::map<RequestId, Request> requests_;
  std::set<RequestId> decoding_;
  RequestId next_id_ = 1;
  TokenId last_piece_ = 0;
};

void check_any_traffic(bool has_window, bool has_state, Pieces pieces = Pieces::kNone) {
  LLMOptions sizes{.max_num_seqs = pick(1, 6),
                   .block_size_tokens = pick(1, 8),
                   .kv_num_blocks = pick(2, 30),
                   .prefix_cache_blocks = pick(0, 20),
                   .scheduler_config = {pick(1, 80)}};
  fit_context(sizes, kMaxModelLen);
  CachePlan plan{.sizes = {sizes.kv_num_blocks}, .resume_points = pick(1, 4)};
  if (has_window) {
    plan.window = pick(1, 4 * sizes.block_size_tokens);
    plan.sizes.window_blocks = blocks_behind(plan.window, sizes.block_size_tokens) + pick(1, 16);
    if (pieces == Pieces::kTwoWay) {  // as CachePlanner has it
      const size_t each = blocks_behind(plan.window, sizes.block_size_tokens) + 2;
      const size_t in_step =
          ceil_div(sizes.scheduler_config.max_num_batched_tokens + kLongestPiece, sizes.block_size_tokens);
      plan.sizes.window_blocks = std::min(sizes.kv_num_blocks, sizes.max_num_seqs * each + in_step);
    }
  }
  if (has_state) plan.sizes.slots = 2 * sizes.max_num_seqs + pick(0, 4);

  Simulation simulation(sizes, plan, pieces);
  for (size_t events = pick(1, 50); events != 0; --events) {
    const size_t event = pick(0, 29);
    const size_t size = pick(1, event < 8 ? simulation.capacity() / 2 : simulation.capacity());
    if (event < 8) simulation.add(size, pick(1, 60));
    if (event == 8) simulation.add(size, 0);
    if (event == 9) simulation.add(size, 0, pick(0, size - 1));
    if (event == 10) simulation.fail_step();
    if (event == 11 || event == 12) simulation.remove(pick(0, 12));
    if (event > 12) simulation.step();
  }
  for (size_t steps = 0; !simulation.idle(); ++steps) {
    RC_ASSERT(steps < size_t{100'000});
    simulation.step();
  }
  RC_ASSERT(simulation.free() == plan.sizes);
}

RC_GTEST_PROP(Scheduler, KeepsItsPromisesUnderAnyTraffic, ()) { check_any_traffic(false, false); }
RC_GTEST_PROP(Scheduler, KeepsThemWithAWindow, ()) { check_any_traffic(true, false); }
RC_GTEST_PROP(Scheduler, KeepsThemWithState, ()) { check_any_traffic(false, true); }
RC_GTEST_PROP(Scheduler, KeepsThemWithBoth, ()) { check_any_traffic(true, true); }
RC_GTEST_PROP(Scheduler, KeepsThemWithMedia, ()) {
  check_any_traffic(false, pick(0, 1) == 0, Pieces::kCausal);
}
RC_GTEST_PROP(Scheduler, NeverSplitsATwoWayPiece, ()) {
  check_any_traffic(pick(0, 2) != 0, false, Pieces::kTwoWay);
}

TEST(Scheduler, MixesAPromptsChunkWithDecodes) {
  Scheduler scheduler({{.kv_num_blocks = 8, .scheduler_config = {10}}});
  scheduler.add(1, {5, 6}, 9);
  scheduler.schedule();
  scheduler.append(1, 7);
  scheduler.add(2, std::vector<TokenId>(50), 9);
  const auto step = scheduler.schedule();
  ASSERT_EQ(step.size(), 2);
  EXPECT_EQ(std::tuple(step[0].cached, step[0].tokens.back(), step[0].outputs), std::tuple(2, 7, 1));
  EXPECT_EQ(std::tuple(step[1].cached, step[1].tokens.size(), step[1].outputs), std::tuple(0, 9, 0));
}

TEST(Scheduler, RefusesMisuse) {
  refusal(ErrorKind::kInvalidArgument, [] { const Scheduler unsized({}); });
  Scheduler scheduler({{.kv_num_blocks = 1}});
  scheduler.add(1, {5}, 1);
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { scheduler.add(1, {5}, 1); }), HasSubstr("already"));
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { scheduler.add(2, {}, 1); }), HasSubstr("empty"));
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { scheduler.append(1, 5); }),
              HasSubstr("not waiting"));
}

}  // namespace
}  // namespace triga::test
