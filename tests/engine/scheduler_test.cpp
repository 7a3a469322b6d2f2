#include "triga/scheduler.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/options.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

size_t pick(size_t least, size_t most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

// Plays the runner: it keeps a KV cache in which a slot holds all the tokens up to its own, and checks all
// that a step promises.
class Simulation {
 public:
  explicit Simulation(const LLMOptions& sizes) : sizes_(sizes), scheduler_({sizes}), cache_(capacity()) {}

  size_t capacity() const { return sizes_.kv_num_blocks * sizes_.block_size_tokens; }
  bool idle() const { return requests_.empty(); }
  size_t free_blocks() const { return scheduler_.num_free_blocks(); }

  void add(size_t prompt_size, size_t max_tokens) {
    std::vector<TokenId> prompt(prompt_size);  // prompts often start alike
    prompt[pick(0, prompt_size - 1)] = static_cast<TokenId>(pick(0, 2));
    if (max_tokens == 0) scheduler_.add_scoring(next_id_, prompt);
    const size_t room = max_tokens == 0 ? 0 : scheduler_.add(next_id_, prompt, max_tokens);
    RC_ASSERT(room == std::min(max_tokens, capacity() - prompt_size));
    requests_[next_id_++] = {prompt_size, room, room == 0 ? 0 : prompt_size - 1};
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
    auto oldest = requests_.begin();
    for (const ScheduledSequence& sequence : step) {
      RC_ASSERT(sequence.request_id == (oldest++)->first);  // first come, first served
      tokens += sequence.tokens.size() - sequence.cached;
      outputs += sequence.outputs;
      stalled.erase(sequence.request_id);
    }
    compute(step);
    RC_ASSERT(tokens <= sizes_.scheduler_config.max_num_batched_tokens);
    RC_ASSERT(outputs <= max_output_rows(sizes_));
    std::erase_if(stalled, [&](RequestId id) { return !requests_.contains(id); });
    RC_ASSERT(stalled.size() <= scheduler_.num_preemptions() - preemptions);  // no prompt holds up a decode

    for (const ScheduledSequence& sequence : step) update(sequence);
  }

 private:
  struct Request {
    size_t size;
    size_t room;
    size_t next_output;
  };

  // What a sequence reads is there before the step, and no other sequence writes over anything of its own.
  void compute(std::span<const ScheduledSequence> step) {
    enum Pass { kReadCached, kWrite, kReadAll };
    for (const Pass pass : {kReadCached, kWrite, kReadAll}) {
      for (const ScheduledSequence& sequence : step) {
        RC_ASSERT(sequence.cached < sequence.tokens.size());
        const size_t end = pass == kReadCached ? sequence.cached : sequence.tokens.size();
        for (size_t position = pass == kWrite ? sequence.cached : 0; position < end; ++position) {
          const size_t size = sizes_.block_size_tokens;
          RC_ASSERT(position / size < sequence.blocks.size());
          std::vector<TokenId>& slot = cache_.at(sequence.blocks[position / size] * size + position % size);
          const auto prefix = sequence.tokens.first(position + 1);
          if (pass == kWrite) slot.assign(prefix.begin(), prefix.end());
          RC_ASSERT(std::ranges::equal(slot, prefix));
        }
      }
    }
  }

  // Each wanted position gets its logits once, in order, whatever was preempted.
  void update(const ScheduledSequence& sequence) {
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
  Scheduler scheduler_;
  std::vector<std::vector<TokenId>> cache_;
  std::map<RequestId, Request> requests_;
  std::set<RequestId> decoding_;
  RequestId next_id_ = 1;
};

RC_GTEST_PROP(Scheduler, KeepsItsPromisesUnderAnyTraffic, ()) {
  const LLMOptions sizes{.max_num_seqs = pick(1, 6),
                         .block_size_tokens = pick(1, 8),
                         .kv_num_blocks = pick(2, 24),
                         .prefix_cache_blocks = pick(0, 12),
                         .scheduler_config = {pick(1, 80)}};
  Simulation simulation(sizes);
  for (size_t events = pick(1, 50); events != 0; --events) {
    const size_t event = pick(0, 9);
    if (event < 3) simulation.add(pick(1, std::max<size_t>(1, simulation.capacity() / 3)), pick(1, 60));
    if (event == 3) simulation.add(pick(1, simulation.capacity()), 0);
    if (event == 4) simulation.remove(pick(0, 12));
    if (event > 4) simulation.step();
  }
  for (size_t steps = 0; !simulation.idle(); ++steps) {
    RC_ASSERT(steps < size_t{100'000});
    simulation.step();
  }
  RC_ASSERT(simulation.free_blocks() == sizes.kv_num_blocks);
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
