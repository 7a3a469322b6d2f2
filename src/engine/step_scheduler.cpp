#include "engine/step_scheduler.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/options.h"
#include "engine/step_memory.h"
#include "engine/token_prompt.h"
#include "text/tokenizer/tokenizer.h"

namespace triga {
namespace {

// The most that a template writes after a chat's last message, to open the reply.
constexpr size_t kMostOpeningTokens = 32;
// A mark can cost a step, so one that only other chats may use has to save them this much.
constexpr size_t kLeastSharedBlocks = 4;

std::vector<TokenId> end_tokens_of(const EngineArgs& args) {
  std::vector<TokenId> ids = args.model->config().eos_token_ids;
  if (args.tokenizer) std::ranges::copy(args.tokenizer->end_of_sequence_ids(), std::back_inserter(ids));
  return ids;
}

// The first piece of media that tokens [from, to) have a part of, less what lies before `from`. Empty, at
// `to`, if they have none.
SlotRange next_piece(std::span<const TokenId> tokens, size_t from, size_t to) {
  while (from < to && !is_media(tokens[from])) ++from;
  SlotRange piece{from, from};
  while (from < to && piece.end < tokens.size() && tokens[piece.end] == tokens[from]) ++piece.end;
  return piece;
}

}  // namespace

StepScheduler::StepScheduler(const EngineArgs& args)
    : StepScheduler(args.options, args.kv_cache->plan(), end_tokens_of(args),
                    args.model->two_way_tokens() != 0) {}

StepScheduler::StepScheduler(LLMOptions sizes, const CachePlan& plan, std::vector<TokenId> end_tokens,
                             bool two_way)
    : sizes_(std::move(sizes)),
      end_tokens_(std::move(end_tokens)),
      two_way_(two_way),
      ledger_(plan, sizes_.block_size_tokens, sizes_.prefix_cache_blocks.value_or(SIZE_MAX)) {
  TRIGA_CHECK(plan.sizes.slots == 0 || plan.sizes.slots >= 2 * sizes_.max_num_seqs);
  step_.reserve(sizes_.max_num_seqs);
}

size_t StepScheduler::add(RequestId id, std::vector<TokenId> prompt, size_t max_tokens) {
  return enqueue(id, std::move(prompt), max_tokens != 0 ? max_tokens : SIZE_MAX, 0);
}

void StepScheduler::add_scoring(RequestId id, std::vector<TokenId> prompt, size_t first_output) {
  enqueue(id, std::move(prompt), 0, first_output);
}

// With max_tokens 0, the prompt is scored from `first_output` on.
size_t StepScheduler::enqueue(RequestId id, std::vector<TokenId> prompt, size_t max_tokens,
                              size_t first_output) {
  const size_t size = prompt.size();
  const size_t limit = sizes_.max_model_len;
  if (by_id_.contains(id)) fail(ErrorKind::kInvalidArgument, "request {} is scheduled already", id);
  check_prompt_size(size, limit, max_tokens != 0);
  if (first_output >= size)
    fail(ErrorKind::kInvalidArgument, "the prompt has {} tokens, and no token {}", size, first_output);
  const size_t room = std::min(max_tokens, limit - size);
  waiting_.push_back({.id = id,
                      .tokens = std::move(prompt),
                      .prompt_size = size,
                      .max_size = size + room,
                      .next_output = room != 0 ? size - 1 : first_output});
  by_id_[id] = std::prev(waiting_.end());
  return room;
}

void StepScheduler::remove(RequestId id) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return;
  auto& list = found->second->holding.table.blocks.empty() ? waiting_ : running_;
  publish(*found->second);
  ledger_.release(found->second->holding);
  list.erase(found->second);
  by_id_.erase(found);
}

void StepScheduler::append(RequestId id, TokenId token) {
  const auto found = by_id_.find(id);
  Sequence* sequence = found == by_id_.end() ? nullptr : &*found->second;
  if (sequence == nullptr || sequence->next_output != sequence->tokens.size() ||
      sequence->tokens.size() == sequence->max_size) {
    fail(ErrorKind::kInvalidArgument, "request {} is not waiting for a token", id);
  }
  sequence->tokens.push_back(token);
}

std::span<const ScheduledSequence> StepScheduler::schedule() {
  step_.clear();
  for (Sequence& sequence : running_) publish(sequence);
  Budget budget{sizes_.scheduler_config.max_num_batched_tokens, max_output_rows(sizes_)};
  size_t served = 0;
  for (auto next = running_.begin(); budget.tokens != 0 && budget.outputs != 0; ++next) {
    if (next == running_.end()) {
      if (!admit()) break;
      next = std::prev(running_.end());
    }
    if (!make_room(*next)) break;
    take_chunk(*next, budget, running_.size() - ++served);
  }
  return step_;
}

bool StepScheduler::admit() {
  if (waiting_.empty() || running_.size() == sizes_.max_num_seqs) return false;
  Sequence& sequence = waiting_.front();
  Holding& holding = sequence.holding;
  sequence.tokens.reserve(sequence.max_size);
  ledger_.prepare(holding, sequence.max_size);
  const auto reusable = std::span<const TokenId>(sequence.tokens).first(sequence.next_output);
  const size_t matched = ledger_.resume(holding, reusable);
  const size_t cached = holding.table.indexed * sizes_.block_size_tokens;
  if (should_wait(reusable, holding.table.indexed, matched) ||
      !ledger_.has_window_for(holding, sequence.tokens.size()) ||
      !ledger_.grow(holding, cached, sequence.tokens.size())) {
    ledger_.release(holding);
    return false;
  }
  sequence.cached = cached;
  if (ledger_.needs_marks()) choose_marks(sequence, matched);
  running_.splice(running_.end(), waiting_, waiting_.begin());
  return true;
}

// Prompts that start alike and arrive together are read once: the later ones wait while another computes
// their next block, or is on its way to a mark that they can use.
bool StepScheduler::should_wait(std::span<const TokenId> tokens, size_t resumed, size_t matched) const {
  if (sizes_.prefix_cache_blocks == size_t{0}) return false;
  return std::ranges::any_of(running_, [&](const Sequence& other) {
    if (other.holding.is_private) return false;
    const auto will_share = [&](size_t blocks) {
      const size_t end = blocks * sizes_.block_size_tokens;
      return blocks > std::max(resumed, other.holding.table.indexed) && end <= tokens.size() &&
             std::ranges::equal(std::span(other.tokens).first(end), tokens.first(end));
    };
    return ((matched + 1) * sizes_.block_size_tokens <= other.cached && will_share(matched + 1)) ||
           std::ranges::any_of(other.holding.marks, will_share);
  });
}

// Later prompts are likely to leave this one after its first message, which may be a system prompt; where it
// left the earlier ones; after its last media, for another question; and after its last message, as a
// template may rewrite all that follows.
void StepScheduler::choose_marks(Sequence& sequence, size_t matched) const {
  const size_t block_tokens = sizes_.block_size_tokens;
  const auto body = std::span(sequence.tokens).first(sequence.prompt_size - 1);  // the last is never reused
  size_t first_end = 0;
  size_t last_end = body.size();
  for (size_t end = 2; end <= body.size(); ++end) {  // an end token may stand first, as BOS
    if (std::ranges::count(end_tokens_, body[end - 1]) == 0) continue;
    if (first_end == 0) first_end = end;
    if (end + kMostOpeningTokens >= body.size()) last_end = end;
  }

  const size_t last = last_end / block_tokens;
  const size_t first = first_end / block_tokens;
  const bool generates = sequence.max_size > sequence.prompt_size;
  auto& marks = sequence.holding.marks;
  const size_t media_end = body.rend() - std::find_if(body.rbegin(), body.rend(), is_media);
  marks = {first, matched, media_end / block_tokens, generates ? last : 0};
  const auto shared = std::span(marks).first(3);
  std::ranges::sort(shared);
  size_t previous = sequence.holding.table.indexed;
  for (size_t& mark : shared) {
    if (mark >= previous + kLeastSharedBlocks && mark <= last) {
      previous = mark;
    } else {
      mark = 0;
    }
  }
}

void StepScheduler::publish(Sequence& sequence) {
  ledger_.publish(sequence.holding, std::span(sequence.tokens).first(sequence.cached));
}

// False if the sequence was itself the one to give way. The oldest never is, as any one fits the pools.
bool StepScheduler::make_room(Sequence& sequence) {
  while (!ledger_.grow(sequence.holding, sequence.cached, sequence.tokens.size())) {
    Sequence& newest = running_.back();
    ledger_.release(newest.holding);
    newest.cached = 0;
    waiting_.splice(waiting_.begin(), running_, std::prev(running_.end()));
    ++preemptions_;
    if (&newest == &sequence) return false;
  }
  return true;
}

void StepScheduler::take_chunk(Sequence& sequence, Budget& budget, size_t later_sequences) {
  if (sequence.cached == sequence.tokens.size()) return;  // its caller has yet to append a token
  // No prompt holds up a decode: each of the later sequences is left a token.
  const auto share = [&](size_t left) { return left - std::min(left - 1, later_sequences); };
  size_t end = std::min({sequence.tokens.size(), sequence.cached + share(budget.tokens),
                         sequence.next_output + share(budget.outputs)});
  Holding& holding = sequence.holding;
  for (const size_t mark : holding.marks) {  // a slot has the state only where a step ends
    const size_t position = mark * sizes_.block_size_tokens;
    if (ledger_.has_state() && position > sequence.cached) end = std::min(end, position);
  }
  const size_t reachable = ledger_.reachable(holding);
  end = std::min(end, reachable);
  // The encoder runs between steps, so with one new piece a step it holds up the other requests least.
  const SlotRange piece = next_piece(sequence.tokens, sequence.cached, end);
  const bool starts_piece = piece.begin < end && (piece.begin == 0 || sequence.tokens[piece.begin - 1] !=
                                                                          sequence.tokens[piece.begin]);
  if (piece.end < end) end = next_piece(sequence.tokens, piece.end, end).begin;
  const size_t budgeted = end;
  if (starts_piece && !budget.may_start_piece) {
    end = piece.begin;
  } else if (two_way_ && piece.end > end) {
    end = budget.may_overshoot && piece.end <= reachable ? piece.end : piece.begin;
    if (end == piece.end) budget.may_overshoot = false;
  }
  if (end == sequence.cached) return;
  if (starts_piece && end > piece.begin) budget.may_start_piece = false;
  const bool reads_snapshot = holding.slot == TiedPool::kNone;
  ledger_.reach(holding, end);

  const size_t outputs = end - std::min(end, sequence.next_output);
  step_.push_back({.request_id = sequence.id,
                   .tokens = std::span(sequence.tokens).first(end),
                   .cached = sequence.cached,
                   .outputs = outputs,
                   .blocks = holding.table.blocks,
                   .window_blocks = holding.window,
                   .state_from = reads_snapshot ? holding.snapshot : holding.slot,
                   .state_to = holding.slot});
  const size_t charged = std::min(end, budgeted);
  budget.tokens -= charged - sequence.cached;
  budget.outputs -= charged - std::min(charged, sequence.next_output);
  sequence.cached = end;
  sequence.next_output += outputs;
}

static_assert(TiedPool::kNone == ScheduledSequence::kNoSlot);

}  // namespace triga
