// Decides what each step computes, behind Scheduler. Unlike that, it can be told the cache's plan.
#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "engine/cache_ledger.h"
#include "triga/scheduler.h"

namespace triga {

// Sequences move between two lists by splicing, so that scheduling allocates only when one first starts.
// Both are in order of arrival, and every running sequence arrived before every waiting one.
class StepScheduler {
 public:
  // `args` is completed.
  explicit StepScheduler(const EngineArgs& args);
  // `sizes` has no defaults left. A message of a chat ends with one of `end_tokens`.
  // With `two_way`, no step ends within a piece of media: one piece in a step may pass its budget instead.
  StepScheduler(LLMOptions sizes, const CachePlan& plan, std::vector<TokenId> end_tokens,
                bool two_way = false);

  // Each as Scheduler's.
  size_t add(RequestId id, std::vector<TokenId> prompt, size_t max_tokens = 0);
  void add_scoring(RequestId id, std::vector<TokenId> prompt, size_t first_output = 0);
  void remove(RequestId id);
  std::span<const ScheduledSequence> schedule();
  void append(RequestId id, TokenId token);
  void reset_prefix_cache() { ledger_.forget_idle(); }
  size_t num_running() const { return running_.size(); }
  size_t num_preemptions() const { return preemptions_; }

  // From now on, the request adds nothing to the prefix cache.
  void keep_private(RequestId id) { by_id_.at(id)->holding.is_private = true; }

  const CacheLedger& ledger() const { return ledger_; }
  const std::vector<TokenId>& end_tokens() const { return end_tokens_; }

 private:
  struct Sequence {
    RequestId id;
    std::vector<TokenId> tokens;
    size_t prompt_size;
    size_t max_size;
    size_t next_output;  // the first token that still needs logits
    size_t cached = 0;
    Holding holding;  // empty while it waits
  };

  struct Budget {
    size_t tokens;
    size_t outputs;
    bool may_start_piece = true;
    bool may_overshoot = true;
  };

  size_t enqueue(RequestId id, std::vector<TokenId> prompt, size_t max_tokens, size_t first_output);
  bool admit();
  bool should_wait(std::span<const TokenId> tokens, size_t resumed, size_t matched) const;
  void choose_marks(Sequence& sequence, size_t matched) const;
  void publish(Sequence& sequence);
  bool make_room(Sequence& sequence);
  void take_chunk(Sequence& sequence, Budget& budget, size_t later_sequences);

  const LLMOptions sizes_;
  const std::vector<TokenId> end_tokens_;
  const bool two_way_;
  CacheLedger ledger_;
  std::list<Sequence> running_;
  std::list<Sequence> waiting_;
  std::unordered_map<RequestId, std::list<Sequence>::iterator> by_id_;
  std::vector<ScheduledSequence> step_;
  size_t preemptions_ = 0;
};

}  // namespace triga
