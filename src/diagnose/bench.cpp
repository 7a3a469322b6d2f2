#include "diagnose/bench.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "diagnose/random_sequences.h"
#include "engine/model.h"
#include "engine/options.h"

namespace triga {
namespace {

// The speed of feeding `count` tokens after the plan's depth, `stride` at a time.
std::vector<double> time_feeding(RandomSequences& sequences, const BenchPlan& plan, size_t count,
                                 size_t stride) {
  if (count == 0) return {};
  sequences.feed(plan.depth, plan.depth + stride);  // the warm-up
  std::vector<double> speeds;
  for (size_t repetition = 0; repetition < plan.repetitions; ++repetition) {
    const Stopwatch watch;
    for (size_t at = plan.depth; at < plan.depth + count; at += stride) sequences.feed(at, at + stride);
    speeds.push_back(static_cast<double>(count * plan.sequences) / watch.seconds());
  }
  return speeds;
}

}  // namespace

LLMOptions sized_for(const BenchPlan& plan, LLMOptions options) {
  options.max_num_seqs = plan.sequences;
  options.max_model_len =
      checked_add(plan.depth, std::max(plan.prompt_tokens, plan.decode_tokens), "the length of a sequence");
  options.kv_num_blocks = 0;
  options.prefix_cache_blocks = 0;
  options = checked(options);
  options.kv_num_blocks = plan.sequences * ceil_div(options.max_model_len, options.block_size_tokens);
  size_t& step_tokens = options.scheduler_config.max_num_batched_tokens;
  if (step_tokens != 0) step_tokens = std::max(step_tokens, plan.sequences);
  return options;
}

void fit_to_speech_model(BenchPlan& plan, EngineArgs& args) {
  if (args.model->memory_slots() == 0) return;
  const size_t slots = args.model->config().context_length;
  const size_t positions = slots - args.model->memory_slots();
  if (plan.depth >= positions) {
    fail(ErrorKind::kInvalidArgument, "the depth is {}, and this speech model has only {} positions",
         plan.depth, positions);
  }
  const size_t room = positions - plan.depth;
  for (const auto& [phase, tokens] :
       {std::pair{"prefill", &plan.prompt_tokens}, {"decode", &plan.decode_tokens}}) {
    if (*tokens <= room) continue;
    log_warning("{} has {} tokens, not {}: this speech model has {} positions", phase, room, *tokens,
                positions);
    *tokens = room;
  }
  args.options.max_model_len = slots;
  args.options.kv_num_blocks = plan.sequences * ceil_div(slots, args.options.block_size_tokens);
}

BenchSpeeds run_bench(const EngineArgs& args, const BenchPlan& plan) {
  RandomSequences sequences(args, plan.sequences, plan.depth);
  sequences.feed(0, plan.depth);
  return {time_feeding(sequences, plan, plan.prompt_tokens, plan.prompt_tokens),
          time_feeding(sequences, plan, plan.decode_tokens, 1)};
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace triga
