// Gives one LLMEngine the transcriptions that the JSON on standard input describes, all at once, and prints
// every delta of each. It reads and writes what tests/models/speech_requests.py does.
#include <iostream>
#include <map>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "engine/finish_reason.h"
#include "triga/llm_engine.h"
#include "triga/log.h"

namespace triga {
namespace {

template <class T>
std::optional<T> given(const Json& object, const char* key) {
  return object.contains(key) ? std::optional(object[key].get<T>()) : std::nullopt;
}

RequestId add(LLMEngine& engine, const Json& request) {
  const TranscriptionOptions options{request.value("language", ""), request.value("translate", false),
                                     request.value("timestamps", false), request.value("prompt", "")};
  const SamplingParams params{.temperature = given<float>(request, "temperature"),
                              .top_k = given<int>(request, "top_k"),
                              .repetition_penalty = given<float>(request, "repetition_penalty"),
                              .logit_bias = request.value("logit_bias", std::map<TokenId, float>()),
                              .json_schema = request.value("json_schema", ""),
                              .seed = given<uint64_t>(request, "seed"),
                              .max_tokens = request.value("max_tokens", size_t{0}),
                              .stop = request.value("stop", std::vector<std::string>()),
                              .stop_token_ids = request.value("stop_token_ids", std::vector<TokenId>()),
                              .ignore_eos = request.value("ignore_eos", false),
                              .skip_special_tokens = request.value("skip_special_tokens", true),
                              .logprobs = given<size_t>(request, "logprobs")};
  return engine.add_request(Prompt::transcription(Media::audio(request["audio"]), options), params);
}

Json delta_json(const CompletionDelta& delta) {
  const GenerationProfile& profile = delta.profile;
  Json result = {{"text", delta.text},
                 {"language", delta.language},
                 {"error", delta.error},
                 {"token", delta.token_id ? Json(*delta.token_id) : Json()},
                 {"finish_reason", delta.finish_reason ? finish_reason_name(*delta.finish_reason) : ""},
                 {"segments", Json::array()},
                 {"logprobs", Json::array()},
                 {"prompt_tokens", profile.prompt_tokens},
                 {"generated_tokens", profile.generated_tokens},
                 {"duration", profile.audio_duration}};
  for (const TranscriptSegment& segment : delta.segments)
    result["segments"].push_back({segment.start, segment.end, segment.text});
  for (const TokenLogprob& entry : delta.logprobs)
    result["logprobs"].push_back({entry.token_id, entry.logprob});
  return result;
}

Json run_all(const Json& task) {
  LLMOptions options{.model = task["model"], .weight_dtype = "f32", .kv_dtype = "f32"};
  options.parallel_config.threads = 1;
  options.kv_num_blocks = task.value("kv_blocks", size_t{0});
  options.prefix_cache_blocks = given<size_t>(task, "prefix_cache_blocks");
  LLMEngine engine(EngineArgs{options});

  Json answers = Json::array();
  std::map<RequestId, size_t> index_of;
  for (const Json& request : task["requests"]) {
    try {
      index_of.emplace(add(engine, request), answers.size());
      answers.push_back(Json::array());
    } catch (const Error& error) {
      answers.push_back(
          Json::array({delta_json({.finish_reason = FinishReason::kError, .error = error.what()})}));
    }
  }
  size_t encodings = 0;
  size_t largest_batch = 0;
  size_t preemptions = 0;
  while (engine.has_unfinished_requests()) {
    for (const CompletionDelta& delta : engine.step()) {
      const size_t index = index_of.at(delta.request_id);
      answers[index].push_back(delta_json(delta));
      if (given<size_t>(task["requests"][index], "abort_after") == answers[index].size())
        engine.abort_request(delta.request_id);
    }
    const StepProfile& step = engine.last_step_profile();
    encodings += step.media_time != 0 ? 1 : 0;
    largest_batch = std::max(largest_batch, step.sequences);
    preemptions += step.preemptions;
  }
  return {{"answers", answers},
          {"encoding_steps", encodings},
          {"largest_batch", largest_batch},
          {"preemptions", preemptions},
          {"held_blocks", engine.options().kv_num_blocks - engine.num_free_blocks()}};
}

}  // namespace
}  // namespace triga

int main() {
  triga::set_log_sink([](triga::LogLevel, std::string_view line) { std::cerr << line << '\n'; });
  try {
    std::cout << triga::run_all(triga::Json::parse(std::cin));
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
