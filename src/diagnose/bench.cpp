#include "diagnose/bench.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/options.h"
#include "engine/sampler.h"
#include "triga/model_runner.h"

namespace triga {
namespace {

// Drives the runner by hand, so that every repetition starts from the same cached tokens.
class Bench {
 public:
  Bench(const EngineArgs& args, size_t sequences)
      : runner_(args),
        step_tokens_(args.options.scheduler_config.max_num_batched_tokens),
        length_(args.options.max_model_len),
        blocks_each_(ceil_div(length_, args.options.block_size_tokens)),
        sequences_(sequences),
        tokens_(sequences * length_),
        blocks_(sequences * blocks_each_) {
    RandomStream random(0);
    for (TokenId& id : tokens_)
      id = static_cast<TokenId>(random.next() * static_cast<double>(runner_.vocab_size()));
    std::iota(blocks_.begin(), blocks_.end(), 0);
  }

  // Tokens [begin, end) of every sequence, in as few steps as the budget allows, with logits for the last.
  void feed(size_t begin, size_t end) {
    size_t room = step_tokens_;
    for (size_t sequence = 0; sequence < sequences_; ++sequence) {
      const auto tokens = std::span(tokens_).subspan(sequence * length_, length_);
      const auto blocks = std::span(blocks_).subspan(sequence * blocks_each_, blocks_each_);
      for (size_t cached = begin; cached < end;) {
        const size_t count = std::min(room, end - cached);
        step_.push_back(
            {sequence, tokens.first(cached + count), cached, cached + count == end ? 1U : 0U, blocks});
        cached += count;
        room -= count;
        if (room != 0 && (cached != end || sequence + 1 != sequences_)) continue;
        runner_.run(step_);
        step_.clear();
        room = step_tokens_;
      }
    }
  }

  // The speed of feeding `count` tokens after `depth`, `stride` at a time.
  std::vector<double> time(const BenchPlan& plan, size_t count, size_t stride) {
    if (count == 0) return {};
    feed(plan.depth, plan.depth + stride);  // the warm-up
    std::vector<double> speeds;
    for (size_t repetition = 0; repetition < plan.repetitions; ++repetition) {
      const Stopwatch watch;
      for (size_t at = plan.depth; at < plan.depth + count; at += stride) feed(at, at + stride);
      speeds.push_back(static_cast<double>(count * sequences_) / watch.seconds());
    }
    return speeds;
  }

 private:
  ModelRunner runner_;
  size_t step_tokens_;
  size_t length_;
  size_t blocks_each_;
  size_t sequences_;
  std::vector<TokenId> tokens_;   // [sequences, length]
  std::vector<uint32_t> blocks_;  // [sequences, blocks_each]
  std::vector<ScheduledSequence> step_;
};

}  // namespace

LLMOptions sized_for(const BenchPlan& plan, LLMOptions options) {
  options.max_num_seqs = plan.sequences;
  options.max_model_len =
      checked_add(plan.depth, std::max(plan.prompt_tokens, plan.decode_tokens), "the length of a sequence");
  options.kv_num_blocks = 0;
  options = checked(options);
  options.kv_num_blocks = plan.sequences * ceil_div(options.max_model_len, options.block_size_tokens);
  size_t& step_tokens = options.scheduler_config.max_num_batched_tokens;
  if (step_tokens != 0) step_tokens = std::max(step_tokens, plan.sequences);
  return options;
}

BenchSpeeds run_bench(const EngineArgs& args, const BenchPlan& plan) {
  Bench bench(args, plan.sequences);
  bench.feed(0, plan.depth);
  return {bench.time(plan, plan.prompt_tokens, plan.prompt_tokens), bench.time(plan, plan.decode_tokens, 1)};
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace triga
