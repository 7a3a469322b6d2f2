#include "capi/answer.h"

#include "capi/call.h"
#include "engine/finish_reason.h"

namespace triga::capi {
namespace {

template <class Item>
void extend(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

triga_profile describe_profile(const GenerationProfile& profile) {
  return {.struct_size = sizeof(triga_profile),
          .ttft = profile.ttft,
          .media_time = profile.media_time,
          .prompt_time = profile.prompt_time,
          .prompt_tokens = profile.prompt_tokens,
          .cached_tokens = profile.cached_tokens,
          .prefill_speed = profile.prefill_speed,
          .decode_time = profile.decode_time,
          .generated_tokens = profile.generated_tokens,
          .decoding_speed = profile.decoding_speed,
          .audio_duration = profile.audio_duration};
}

}  // namespace

Answer Answer::of(size_t prompt_index, const CompletionDelta& delta) {
  Answer step{.prompt_index = prompt_index,
              .text = std::string(delta.text),
              .reasoning = std::string(delta.reasoning),
              .embedding = {delta.embedding.begin(), delta.embedding.end()},
              .segments = {delta.segments.begin(), delta.segments.end()},
              .language = std::string(delta.language),
              .finish_reason = delta.finish_reason,
              .error_kind = delta.error_kind,
              .error = std::string(delta.error),
              .profile = delta.profile};
  for (const ToolCallDelta& piece : delta.tool_calls) {
    Call& call = step.tool_calls.emplace_back();
    call.index = piece.index;
    call.id = piece.id;
    call.name = piece.name;
    call.arguments = piece.arguments;
  }
  if (delta.token_id) step.token_ids.push_back(*delta.token_id);
  for (const TokenLogprob& entry : delta.logprobs) step.logprobs.push_back({entry.token_id, entry.logprob});
  return step;
}

void Answer::append(const Answer& step) {
  text += step.text;
  reasoning += step.reasoning;
  for (const Call& piece : step.tool_calls) {
    if (piece.index == tool_calls.size()) {
      tool_calls.push_back(piece);
    } else {
      tool_calls.at(piece.index).arguments += piece.arguments;
    }
  }
  extend(token_ids, step.token_ids);
  extend(logprobs, step.logprobs);
  extend(embedding, step.embedding);
  extend(segments, step.segments);
  if (!step.language.empty()) language = step.language;
  finish_reason = step.finish_reason;
  error_kind = step.error_kind;
  error = step.error;
  profile = step.profile;
}

const triga_output* Answer::describe(Returned& returned) const {
  const auto describe_call = [&](const Call& call) {
    return returned.keep(triga_tool_call{sizeof(triga_tool_call), returned.string(call.id),
                                         returned.string(call.name), returned.string(call.arguments),
                                         call.index});
  };
  const auto describe_share = [&](const RanOn::value_type& entry) {
    return triga_device_share{returned.string(entry.first), entry.second};
  };
  const auto describe_segment = [&](const TranscriptSegment& segment) {
    return triga_segment{segment.start, segment.end, returned.string(segment.text)};
  };
  return returned.keep(
      triga_output{.struct_size = sizeof(triga_output),
                   .prompt_index = prompt_index,
                   .text = returned.string(text),
                   .reasoning = returned.string(reasoning),
                   .tool_calls = returned.array(tool_calls, describe_call),
                   .tool_call_count = tool_calls.size(),
                   .token_ids = returned.array(token_ids),
                   .token_count = token_ids.size(),
                   .logprobs = returned.array(logprobs),
                   .logprobs_per_token = token_ids.empty() ? 0 : logprobs.size() / token_ids.size(),
                   .finish_reason = returned.string(finish_reason ? finish_reason_name(*finish_reason) : ""),
                   .error = error_kind ? status_of(*error_kind) : TRIGA_OK,
                   .error_message = returned.string(error),
                   .profile = returned.keep(describe_profile(profile)),
                   .ran_on = returned.array(ran_on, describe_share),
                   .ran_on_count = ran_on.size(),
                   .prompt_token_ids = returned.array(prompt_token_ids),
                   .prompt_token_count = prompt_token_ids.size(),
                   .segments = returned.array(segments, describe_segment),
                   .segment_count = segments.size(),
                   .language = returned.string(language)});
}

}  // namespace triga::capi
