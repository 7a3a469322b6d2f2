#include "diagnose/profile.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "diagnose/phase_recorder.h"
#include "diagnose/random_sequences.h"
#include "engine/graph_model.h"
#include "engine/options.h"
#include "triga/engine_core.h"

namespace triga {
namespace {

// The engine decodes only after a prompt.
size_t tokens_before_decode(const BenchPlan& plan) { return std::max<size_t>(plan.depth, 1); }

std::span<const CompletionDelta> step_or_throw(EngineCore& engine) {
  const std::span<const CompletionDelta> deltas = engine.step();
  for (const CompletionDelta& delta : deltas) {
    if (delta.finish_reason != FinishReason::kError) continue;
    fail(delta.error_kind == ErrorKind::kDevice ? ErrorKind::kDevice : ErrorKind::kInvalidFile, "{}",
         delta.error);
  }
  return deltas;
}

class Profiler {
 public:
  Profiler(const EngineArgs& args, const BenchPlan& plan, bool keep_timeline)
      : args_(args), plan_(plan), keep_timeline_(keep_timeline) {}

  // One piece of a typical size.
  PhaseProfile encode(EncoderStage& encoder) const {
    const MediaPiece& piece = encoder.processor().sample;
    std::vector<float> rows(piece.tokens * encoder.row_size());
    encoder.encode(piece, rows);  // the warm-up
    PhaseRecorder recorder = record(std::string(stage_name(args_.model->config().media->kind)));
    encoder.encode(piece, rows);
    PhaseProfile phase = std::move(recorder).finish();
    phase.counts_rows = true;
    return phase;
  }

  PhaseProfile prefill() const {
    EngineCore engine(args_);
    add_requests(engine, plan_.prompt_tokens, 1);  // the warm-up
    while (engine.has_unfinished_requests()) step_or_throw(engine);

    add_requests(engine, plan_.prompt_tokens, 1);
    PhaseRecorder recorder = record("prefill");
    while (engine.has_unfinished_requests()) {
      step_or_throw(engine);
      recorder.add_engine_step(engine.last_step_profile());
    }
    return std::move(recorder).finish();
  }

  // The engine cannot be told to pause a prompt at a given token, and gives a speech model no token ids. So
  // these two drive the runner.
  PhaseProfile prefill_by_hand() const {
    RandomSequences sequences(args_, plan_.sequences, plan_.depth);
    const size_t end = plan_.depth + plan_.prompt_tokens;
    sequences.feed(0, plan_.depth);
    sequences.feed(plan_.depth, end);  // the warm-up
    PhaseRecorder recorder = record("prefill");
    sequences.feed(plan_.depth, end);
    return std::move(recorder).finish();
  }

  PhaseProfile decode_by_hand() const {
    RandomSequences sequences(args_, plan_.sequences, plan_.depth);
    sequences.feed(0, plan_.depth);
    sequences.feed(plan_.depth, plan_.depth + 1);  // the warm-up
    PhaseRecorder recorder = record("decode");
    for (size_t at = plan_.depth; at < plan_.depth + plan_.decode_tokens; ++at) sequences.feed(at, at + 1);
    return std::move(recorder).finish();
  }

  PhaseProfile decode() const {
    EngineCore engine(args_);
    add_requests(engine, tokens_before_decode(plan_), args_.options.max_model_len);
    for (std::set<RequestId> decoding; decoding.size() < plan_.sequences;) {
      for (const CompletionDelta& delta : step_or_throw(engine)) decoding.insert(delta.request_id);
    }

    PhaseRecorder recorder = record("decode");
    for (size_t token = 0; token < plan_.decode_tokens; ++token) {
      step_or_throw(engine);
      recorder.add_engine_step(engine.last_step_profile());
    }
    return std::move(recorder).finish();
  }

 private:
  PhaseRecorder record(std::string name) const {
    const auto observe = [this](RunObserver* observer) {
      as_graph_model(*args_.model).set_observer(observer);
    };
    return {std::move(name), observe, clock_, keep_timeline_};
  }

  // They sample as the model recommends, and so as `infer` does.
  void add_requests(EngineCore& engine, size_t prompt_tokens, size_t max_tokens) const {
    for (size_t sequence = 0; sequence < plan_.sequences; ++sequence) {
      engine.add_request(random_token_ids(prompt_tokens, engine.vocab_size(), sequence),
                         {.seed = sequence, .max_tokens = max_tokens, .ignore_eos = true});
    }
  }

  const EngineArgs& args_;
  const BenchPlan& plan_;
  bool keep_timeline_;
  Stopwatch clock_;
};

}  // namespace

LLMOptions sized_for_profile(BenchPlan plan, LLMOptions options) {
  // This also refuses sizes so large that the sums below could overflow.
  const size_t step_tokens = std::max(most_step_tokens(sized_for(plan, options)), 2 * plan.sequences);
  // Several sequences need a known budget, or the first might finish before the last has started.
  if (plan.sequences > 1) options.scheduler_config.max_num_batched_tokens = step_tokens;
  if (plan.prompt_tokens != 0) ++plan.prompt_tokens;
  if (plan.decode_tokens != 0) {
    // The first sequence decodes a token in each step that the others' prompts still take.
    const size_t others = plan.sequences - 1;
    const size_t prompt = tokens_before_decode(plan);
    const size_t head_start = ceil_div(others * prompt, step_tokens - others);
    plan.decode_tokens += prompt - plan.depth + head_start + 1;
  }
  return sized_for(plan, options);
}

void check_can_profile(const std::filesystem::path& model) {
  if (runtime_of(model) == Runtime::kTriga) return;
  fail(ErrorKind::kUnsupported,
       "{} is a QAIRT bundle, whose ops are compiled into binaries and cannot be profiled. \"triga bench\" "
       "gives its speed.",
       model.string());
}

Profile run_profile(const EngineArgs& args, const BenchPlan& plan, bool keep_timeline) {
  check_room_for(args, plan.sequences);
  const GraphModel& model = as_graph_model(*args.model);
  const Profiler profiler(args, plan, keep_timeline);
  Profile profile;
  if (EncoderStage* encoder = model.encoder()) profile.phases.push_back(profiler.encode(*encoder));
  const bool is_speech = args.model->memory_slots() != 0;
  if (plan.prompt_tokens != 0)
    profile.phases.push_back(plan.depth != 0 || is_speech ? profiler.prefill_by_hand() : profiler.prefill());
  if (plan.decode_tokens != 0)
    profile.phases.push_back(is_speech ? profiler.decode_by_hand() : profiler.decode());
  // Last, so that the clocks and the temperature are those that the model ran at.
  profile.limits = model.placed().host().measure_limits();
  return profile;
}

}  // namespace triga
