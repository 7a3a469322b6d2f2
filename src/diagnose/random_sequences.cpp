#include "diagnose/random_sequences.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "engine/model.h"
#include "engine/sampler.h"

namespace triga {

std::vector<TokenId> random_token_ids(size_t count, size_t vocab_size, uint64_t seed) {
  RandomStream random(seed);
  std::vector<TokenId> ids(count);
  for (TokenId& id : ids) id = static_cast<TokenId>(random.next() * static_cast<double>(vocab_size));
  return ids;
}

void check_room_for(const EngineArgs& args, size_t sequences) {
  const CachePlan& plan = args.kv_cache->plan();
  if (plan.is_contiguous && sequences > 1)
    fail(ErrorKind::kUnsupported, "a QAIRT bundle runs one sequence at a time, not {}", sequences);
  const bool lacks_windows = plan.window != 0 && plan.sizes.window_blocks < plan.sizes.blocks;
  if (plan.sequences >= sequences || (!lacks_windows && plan.sizes.slots == 0)) return;
  fail(ErrorKind::kOutOfMemory, "there is memory for the {} of {} sequences, not of {}",
       lacks_windows ? "windows" : "recurrent state", plan.sequences, sequences);
}

RandomSequences::RandomSequences(const EngineArgs& args, size_t sequences, size_t depth)
    : runner_(args.model->make_runner(args)),
      step_tokens_(args.options.scheduler_config.max_num_batched_tokens),
      length_(args.options.max_model_len),
      memory_slots_(args.model->memory_slots()),
      blocks_each_(ceil_div(length_, args.options.block_size_tokens)),
      sequences_(sequences),
      depth_(depth),
      block_tokens_(args.options.block_size_tokens),
      blocks_behind_(blocks_behind(args.kv_cache->plan().window, block_tokens_)),
      tokens_(random_token_ids(sequences * length_, runner_->vocab_size(), 0)),
      blocks_(sequences * blocks_each_),
      no_media_(sequences),
      windows_(sequences, {std::vector<uint32_t>(args.kv_cache->plan().window != 0 ? blocks_each_ : 0)}),
      free_window_blocks_(args.kv_cache->plan().sizes.window_blocks) {
  check_room_for(args, sequences);
  std::iota(blocks_.begin(), blocks_.end(), 0);
  std::iota(free_window_blocks_.rbegin(), free_window_blocks_.rend(), 0);
  if (memory_slots_ != 0) write_memory(*args.model->encoder());
}

void RandomSequences::write_memory(MediaEncoder& encoder) {
  std::vector<float> rows(memory_slots_ * encoder.row_size());
  encoder.encode(encoder.processor().sample, rows);
  const SequenceMedia media{.piece = {0, memory_slots_}, .rows = rows.data()};
  for (size_t sequence = 0; sequence < sequences_; ++sequence) {
    const auto blocks = std::span(blocks_).subspan(sequence * blocks_each_, blocks_each_);
    for (size_t cached = 0; cached < memory_slots_; cached += step_tokens_) {
      const ScheduledSequence part{sequence,
                                   std::span(tokens_).first(std::min(cached + step_tokens_, memory_slots_)),
                                   cached, 0, blocks};
      runner_->run({&part, 1}, {}, {&media, 1});
    }
  }
}

void RandomSequences::feed(size_t begin, size_t end) {
  begin += memory_slots_;
  end += memory_slots_;
  size_t room = step_tokens_;
  for (size_t sequence = 0; sequence < sequences_; ++sequence) {
    const auto tokens = std::span(tokens_).subspan(sequence * length_, length_);
    const auto blocks = std::span(blocks_).subspan(sequence * blocks_each_, blocks_each_);
    // Its first slot keeps the state at the depth.
    const auto slot_after = [&](size_t size) {
      return static_cast<uint32_t>(2 * sequence + (size > depth_ ? 1 : 0));
    };
    for (size_t cached = begin; cached < end;) {
      const size_t size = std::min(cached + room, end);
      slide(windows_[sequence], cached, size);
      step_.push_back({sequence, tokens.first(size), cached, size == end ? 1U : 0U, blocks,
                       windows_[sequence].blocks, slot_after(cached), slot_after(size)});
      draws_.insert(draws_.end(), step_.back().outputs, {.wanted = true});
      room -= size - cached;
      cached = size;
      if (room != 0 && (cached != end || sequence + 1 != sequences_)) continue;
      run_step();
      room = step_tokens_;
    }
  }
}

void RandomSequences::slide(Window& window, size_t begin, size_t end) {
  if (window.blocks.empty()) return;
  const size_t first = begin / block_tokens_ - std::min(begin / block_tokens_, blocks_behind_);
  const size_t last = ceil_div(end, block_tokens_);
  for (size_t i = window.begin; i < window.end; ++i) {
    if (i < first || i >= last) free_window_blocks_.push_back(window.blocks[i]);
  }
  for (size_t i = first; i < last; ++i) {
    if (window.begin <= i && i < window.end) continue;
    TRIGA_CHECK(!free_window_blocks_.empty());
    window.blocks[i] = free_window_blocks_.back();
    free_window_blocks_.pop_back();
  }
  window.begin = first;
  window.end = last;
}

void RandomSequences::run_step() {
  runner_->run(step_, draws_, std::span(no_media_).first(step_.size()));
  for (const ScheduledSequence& sequence : step_)
    slide(windows_[sequence.request_id], sequence.tokens.size(), sequence.tokens.size());
  draws_.clear();
  step_.clear();
}

}  // namespace triga
