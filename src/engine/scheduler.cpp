#include "triga/scheduler.h"

#include <algorithm>
#include <list>
#include <unordered_map>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "engine/block_pool.h"
#include "engine/options.h"

namespace triga {
namespace {

LLMOptions sizes_for(const EngineArgs& args) {
  if (args.model || args.kv_cache || args.workspace || !args.options.model.empty())
    return args.completed().options;
  LLMOptions sizes = checked(args.options);
  if (sizes.kv_num_blocks == 0)
    fail(ErrorKind::kInvalidArgument, "a Scheduler with no model needs kv_num_blocks");
  fit_context(sizes, kMaxModelLen);
  sizes.scheduler_config.max_num_batched_tokens = most_step_tokens(sizes);
  return sizes;
}

}  // namespace

// Sequences move between two lists by splicing, so that scheduling allocates only when one first starts.
// Both are in order of arrival, and every running sequence arrived before every waiting one. Only the newest
// running one can be part of the way through its prompt, so going down the list serves decodes first.
class Scheduler::Impl {
 public:
  explicit Impl(LLMOptions sizes)
      : sizes_(std::move(sizes)),
        pool_(sizes_.kv_num_blocks, sizes_.block_size_tokens, sizes_.prefix_cache_blocks.value_or(SIZE_MAX)) {
    step_.reserve(sizes_.max_num_seqs);
  }

  // With max_tokens 0, the prompt is scored from `first_output` on.
  size_t add(RequestId id, std::vector<TokenId> prompt, size_t max_tokens, size_t first_output = 0) {
    const size_t size = prompt.size();
    const size_t limit = sizes_.max_model_len;
    if (by_id_.contains(id)) fail(ErrorKind::kInvalidArgument, "request {} is scheduled already", id);
    check_prompt_size(size, limit, max_tokens != 0);
    if (first_output >= size)
      fail(ErrorKind::kInvalidArgument, "the prompt has {} tokens, and no token {}", size, first_output);
    const size_t room = std::min(max_tokens, limit - size);
    waiting_.push_back({.id = id,
                        .tokens = std::move(prompt),
                        .max_size = size + room,
                        .next_output = room != 0 ? size - 1 : first_output});
    by_id_[id] = std::prev(waiting_.end());
    return room;
  }

  void remove(RequestId id) {
    const auto found = by_id_.find(id);
    if (found == by_id_.end()) return;
    auto& list = found->second->table.blocks.empty() ? waiting_ : running_;
    publish(*found->second);
    pool_.release(found->second->table);
    list.erase(found->second);
    by_id_.erase(found);
  }

  void append(RequestId id, TokenId token) {
    const auto found = by_id_.find(id);
    Sequence* sequence = found == by_id_.end() ? nullptr : &*found->second;
    if (sequence == nullptr || sequence->next_output != sequence->tokens.size() ||
        sequence->tokens.size() == sequence->max_size) {
      fail(ErrorKind::kInvalidArgument, "request {} is not waiting for a token", id);
    }
    sequence->tokens.push_back(token);
  }

  std::span<const ScheduledSequence> schedule() {
    step_.clear();
    for (Sequence& sequence : running_) publish(sequence);
    Budget budget{sizes_.scheduler_config.max_num_batched_tokens, max_output_rows(sizes_)};
    for (auto next = running_.begin(); budget.tokens != 0 && budget.outputs != 0; ++next) {
      if (next == running_.end()) {
        if (!admit()) break;
        next = std::prev(running_.end());
      }
      if (!make_room(*next)) break;
      take_chunk(*next, budget);
    }
    return step_;
  }

  BlockPool& pool() { return pool_; }
  size_t running() const { return running_.size(); }
  size_t preemptions() const { return preemptions_; }

 private:
  struct Sequence {
    RequestId id;
    std::vector<TokenId> tokens;
    size_t max_size;
    size_t next_output;  // the first token that still needs logits
    size_t cached = 0;
    BlockTable table;  // empty while it waits
  };

  struct Budget {
    size_t tokens;
    size_t outputs;
  };

  size_t blocks_for(size_t tokens) const { return ceil_div(tokens, sizes_.block_size_tokens); }

  bool admit() {
    if (waiting_.empty() || running_.size() == sizes_.max_num_seqs) return false;
    Sequence& sequence = waiting_.front();
    sequence.tokens.reserve(sequence.max_size);
    sequence.table.blocks.reserve(blocks_for(sequence.max_size));
    const auto reusable = std::span<const TokenId>(sequence.tokens).first(sequence.next_output);
    pool_.reuse_prefix(sequence.table, reusable);
    const size_t cached = sequence.table.indexed * sizes_.block_size_tokens;
    if (next_block_is_under_way(reusable, cached) ||
        !pool_.grow(sequence.table, blocks_for(sequence.tokens.size()))) {
      pool_.release(sequence.table);
      return false;
    }
    sequence.cached = cached;
    running_.splice(running_.end(), waiting_, waiting_.begin());
    return true;
  }

  // Prompts that start alike and arrive together are read once: the later ones wait a step, and share.
  bool next_block_is_under_way(std::span<const TokenId> tokens, size_t cached) const {
    const size_t end = cached + sizes_.block_size_tokens;
    if (sizes_.prefix_cache_blocks == size_t{0} || end > tokens.size()) return false;
    return std::ranges::any_of(step_, [&](const ScheduledSequence& other) {
      return end <= other.tokens.size() && std::ranges::equal(other.tokens.first(end), tokens.first(end));
    });
  }

  void publish(Sequence& sequence) {
    pool_.publish(sequence.table, std::span(sequence.tokens).first(sequence.cached));
  }

  // False if the sequence was itself the one to give way. The oldest never is, as any one fits the pool.
  bool make_room(Sequence& sequence) {
    while (!pool_.grow(sequence.table, blocks_for(sequence.tokens.size()))) {
      Sequence& newest = running_.back();
      pool_.release(newest.table);
      newest.cached = 0;
      waiting_.splice(waiting_.begin(), running_, std::prev(running_.end()));
      ++preemptions_;
      if (&newest == &sequence) return false;
    }
    return true;
  }

  void take_chunk(Sequence& sequence, Budget& budget) {
    const size_t end = std::min(
        {sequence.tokens.size(), sequence.cached + budget.tokens, sequence.next_output + budget.outputs});
    if (end == sequence.cached) return;  // its caller has yet to append a token
    const size_t outputs = end - std::min(end, sequence.next_output);
    step_.push_back({sequence.id, std::span(sequence.tokens).first(end), sequence.cached, outputs,
                     sequence.table.blocks});
    budget.tokens -= end - sequence.cached;
    budget.outputs -= outputs;
    sequence.cached = end;
    sequence.next_output += outputs;
  }

  const LLMOptions sizes_;
  BlockPool pool_;
  std::list<Sequence> running_;
  std::list<Sequence> waiting_;
  std::unordered_map<RequestId, std::list<Sequence>::iterator> by_id_;
  std::vector<ScheduledSequence> step_;
  size_t preemptions_ = 0;
};

Scheduler::Scheduler(const EngineArgs& args) : impl_(std::make_unique<Impl>(sizes_for(args))) {}
Scheduler::~Scheduler() = default;
Scheduler::Scheduler(Scheduler&&) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&&) noexcept = default;

size_t Scheduler::add(RequestId id, std::vector<TokenId> prompt, size_t max_tokens) {
  return impl_->add(id, std::move(prompt), max_tokens != 0 ? max_tokens : SIZE_MAX);
}
void Scheduler::add_scoring(RequestId id, std::vector<TokenId> prompt, size_t first_output) {
  impl_->add(id, std::move(prompt), 0, first_output);
}
void Scheduler::remove(RequestId id) { impl_->remove(id); }
std::span<const ScheduledSequence> Scheduler::schedule() { return impl_->schedule(); }
void Scheduler::append(RequestId id, TokenId token) { impl_->append(id, token); }
void Scheduler::reset_prefix_cache() { impl_->pool().forget_idle_blocks(); }
size_t Scheduler::num_running() const { return impl_->running(); }
size_t Scheduler::num_free_blocks() const { return impl_->pool().free_blocks(); }
size_t Scheduler::num_cached_blocks() const { return impl_->pool().idle_blocks(); }
size_t Scheduler::num_touched_blocks() const { return impl_->pool().touched_blocks(); }
size_t Scheduler::num_preemptions() const { return impl_->preemptions(); }

}  // namespace triga
