#include "cli/remote_chat.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/error.h"
#include "base/spelling.h"
#include "engine/prompt_form.h"
#include "hub/http.h"

namespace triga::cli {
namespace {

void throw_if_error(const Json& reply) {
  const Json* error = find_member(reply, "error");
  if (error == nullptr) return;
  const bool overflows = string_member(*error, "code") == "context_length_exceeded";
  fail(overflows ? ErrorKind::kContextOverflow : ErrorKind::kNetwork, "the server says: {}",
       string_member(*error, "message"));
}

void check_status(const ServerAddress& server, const ServerReply& reply) {
  if (reply.status == 200) return;
  const std::string host = hub::host_of(server.url);
  if (reply.status == 401) {
    fail(ErrorKind::kInvalidArgument, "the server at {} {}. Give --api-key, or set TRIGA_API_KEY.", host,
         server.api_key ? "refused the key" : "needs a key");
  }
  if (reply.body.starts_with('{')) throw_if_error(parse_json(reply.body, "the server's answer"));
  fail(ErrorKind::kNetwork, "the server at {} answered with HTTP {}", host, reply.status);
}

Json sampling_json(const SamplingParams& params) {
  Json result = {{"presence_penalty", params.presence_penalty},
                 {"frequency_penalty", params.frequency_penalty}};
  const auto add = [&](const char* key, const auto& value) {
    if (value) result[key] = *value;
  };
  add("temperature", params.temperature);
  add("top_k", params.top_k);
  add("top_p", params.top_p);
  add("min_p", params.min_p);
  add("repetition_penalty", params.repetition_penalty);
  add("seed", params.seed);
  if (params.max_tokens != 0) result["max_tokens"] = params.max_tokens;
  if (!params.stop.empty()) result["stop"] = params.stop;
  return result;
}

// A media_part() as OpenAI's API has it. Triga tells formats by content; other servers go by these names.
Json openai_part(const Json& part) {
  const Json::binary_t& bytes = part.at("bytes").get_binary();
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::string data = encode_base64(std::as_bytes(std::span(bytes)));
  if (part.at("type") == "audio") {
    const char* format = content.starts_with("RIFF")   ? "wav"
                         : content.starts_with("fLaC") ? "flac"
                         : content.starts_with("OggS") ? "ogg"
                                                       : "mp3";
    return {{"type", "input_audio"}, {"input_audio", {{"data", data}, {"format", format}}}};
  }
  const char* format = content.starts_with("RIFF") ? "webp" : content.starts_with("\x89PNG") ? "png" : "jpeg";
  return {{"type", "image_url"},
          {"image_url", {{"url", fmt::format("data:image/{};base64,{}", format, data)}}}};
}

Json request_json(const Prompt& prompt) {
  Json request = *std::get<ChatRequest>(form_of(prompt));
  for (Json& message : request.at("messages")) {
    if (!message.at("content").is_array()) continue;
    for (Json& part : message.at("content")) {
      if (part.contains("bytes")) part = openai_part(part);
    }
  }
  return request;
}

GenerationProfile read_timings(const Json& timings) {
  return {.ttft = timings.value("ttft", 0.0),
          .media_time = timings.value("media_time", 0.0),
          .prompt_time = timings.value("prompt_time", 0.0),
          .prompt_tokens = timings.value("prompt_tokens", size_t{0}),
          .cached_tokens = timings.value("cached_tokens", size_t{0}),
          .prefill_speed = timings.value("prefill_speed", 0.0),
          .decode_time = timings.value("decode_time", 0.0),
          .generated_tokens = timings.value("generated_tokens", size_t{0}),
          .decoding_speed = timings.value("decoding_speed", 0.0)};
}

void read_chunk(const Json& chunk, const CompletionStreamCallback& on_delta, RequestOutput& output) {
  throw_if_error(chunk);
  if (const Json* timings = find_member(chunk, "timings")) output.profile = read_timings(*timings);
  if (const Json* ran_on = find_member(chunk, "ran_on")) output.ran_on = ran_on->get<RanOn>();
  CompletionOutput& answer = output.outputs[0];
  for (const Json& choice : chunk.at("choices")) {
    const Json& delta = choice.at("delta");
    const CompletionDelta piece{.text = string_member(delta, "content"),
                                .reasoning = string_member(delta, "reasoning_content")};
    answer.text += piece.text;
    answer.reasoning += piece.reasoning;
    on_delta(piece);
    if (const std::string_view reason = string_member(choice, "finish_reason"); !reason.empty())
      answer.finish_reason = reason == "length" ? FinishReason::kLength : FinishReason::kStop;
  }
}

}  // namespace

void check_serves(const ServerAddress& server, const std::string& model, long timeout_ms) {
  const ServerReply reply = call_server(server, {.path = "/v1/models", .timeout_ms = timeout_ms});
  check_status(server, reply);
  const Json list = parse_json(reply.body, "the server's list of models");
  std::string names;
  if (const Json* models = find_member(list, "data")) {
    for (const Json& entry : *models) {
      // A name without its tag may stand for a stored model. The server will say if it does not.
      const std::string_view id = string_member(entry, "id");
      if ((to_lower(id) + ':').starts_with(to_lower(model) + ':')) return;
      names += fmt::format("{}{}", names.empty() ? "" : ", ", quote(id));
    }
  }
  fail(ErrorKind::kNotFound, "the server at {} does not have {}. It has {}.", hub::host_of(server.url),
       quote(model), names.empty() ? "no models" : names);
}

AnswerSource answers_of(ServerAddress server, std::string model, const SamplingParams& params) {
  Json settings = sampling_json(params);
  settings.update({{"model", std::move(model)}, {"stream", true}});
  return [server = std::move(server), settings = std::move(settings)](
             const Prompt& prompt, const CompletionStreamCallback& on_delta, const Cancelled& cancelled) {
    Json request = request_json(prompt);
    request.update(settings);
    RequestOutput output{.outputs = {{.finish_reason = FinishReason::kAbort}}};
    const auto on_line = [&](std::string_view line) {
      constexpr std::string_view kData = "data:";
      if (!line.starts_with(kData) || trim(line.substr(kData.size())) == "[DONE]") return;
      try {
        read_chunk(parse_json(line.substr(kData.size()), "the server's answer"), on_delta, output);
      } catch (const Json::exception&) {
        fail(ErrorKind::kNetwork, "the server sent {}, which is no part of a chat's answer", quote(line));
      }
    };
    const ServerReply reply = call_server(server, {.path = "/v1/chat/completions",
                                                   .json_body = dump_json(request),
                                                   .on_line = on_line,
                                                   .cancelled = cancelled});
    if (reply.status == 0) return output;
    check_status(server, reply);
    if (output.outputs[0].finish_reason == FinishReason::kAbort)
      fail(ErrorKind::kNetwork, "the server's answer broke off before its end");
    return output;
  };
}

}  // namespace triga::cli
