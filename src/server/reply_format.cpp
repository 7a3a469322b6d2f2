#include "server/reply_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ctime>
#include <random>
#include <utility>

#include <nlohmann/json.hpp>
#include <openssl/evp.h>

#include "base/utf8.h"

namespace triga::server {
namespace {

std::string random_id(std::string_view prefix) {
  thread_local std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  return fmt::format("{}-{:016x}{:016x}", prefix, random(), random());
}

// JSON has no infinity, and this is what OpenAI writes for it.
float finite(float logprob) { return std::max(logprob, -9999.0F); }

// A model that was trained to allow it keeps its meaning in the first values.
std::vector<float> shortened(const std::vector<float>& embedding, size_t size) {
  if (size >= embedding.size()) return embedding;
  std::vector<float> values(embedding.begin(), embedding.begin() + size);
  double squares = 0;
  for (const double value : values) squares += value * value;
  if (squares == 0) return values;
  for (float& value : values) value /= std::sqrt(squares);
  return values;
}

std::string base64_of(std::span<const float> values) {
  static_assert(std::endian::native == std::endian::little);
  std::string text(4 * ceil_div(values.size_bytes(), 3) + 1, '\0');  // with room for the NUL that it writes
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(values.data()), values.size_bytes()));
  return text;
}

// Each choice counts by its tokens, as it took about a step for each.
RanOn ran_on(std::span<const Choice> choices) {
  RanOn shares;
  double all_steps = 0;
  for (const Choice& choice : choices) {
    const auto steps = static_cast<double>(std::max<size_t>(1, choice.profile.generated_tokens));
    for (const auto& [device, share] : choice.ran_on) shares[device] += steps * share;
    all_steps += steps;
  }
  for (auto& [device, share] : shares) share /= all_steps;
  return shares;
}

}  // namespace

Json timings_json(const GenerationProfile& profile) {
  return {{"ttft", profile.ttft},
          {"media_time", profile.media_time},
          {"prompt_time", profile.prompt_time},
          {"prompt_tokens", profile.prompt_tokens},
          {"cached_tokens", profile.cached_tokens},
          {"prefill_speed", profile.prefill_speed},
          {"decode_time", profile.decode_time},
          {"generated_tokens", profile.generated_tokens},
          {"decoding_speed", profile.decoding_speed}};
}

Json segments_json(std::span<const TranscriptSegment> segments) {
  Json list = Json::array();
  for (const TranscriptSegment& segment : segments)
    list.push_back(
        {{"id", list.size()}, {"start", segment.start}, {"end", segment.end}, {"text", segment.text}});
  return list;
}

std::string token_text(std::string_view bytes) {
  if (!find_invalid_utf8(bytes)) return std::string(bytes);
  std::string text = "bytes:";
  for (const char byte : bytes) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return text;
}

ReplyFormat::ReplyFormat(const ApiRequest& request, std::string model, Tokenizer tokenizer)
    : task_(request.task),
      options_(request.reply),
      has_logprobs_(request.params.logprobs.has_value()),
      model_(std::move(model)),
      tokenizer_(std::move(tokenizer)),
      id_(random_id(task_ == Task::kChat ? "chatcmpl" : "cmpl")),
      created_(std::time(nullptr)),
      text_offsets_(request.prompts.size() * options_.choices) {}

std::string ReplyFormat::whole(std::span<const Choice> choices) {
  if (task_ == Task::kEmbedding) return dump_json(embeddings_json(choices));
  Json list = Json::array();
  for (const Choice& choice : choices) {
    list.push_back(choice_json(choice));
    if (choices.size() > 1) list.back()["timings"] = timings_json(choice.profile);
  }
  Json reply = envelope(std::move(list));
  reply["usage"] = usage_json(choices);
  reply["timings"] = timings_json(choices.front().profile);
  reply["ran_on"] = ran_on(choices);
  return dump_json(reply);
}

std::string ReplyFormat::opening_chunk(size_t index) const {
  const Json delta = {{"role", "assistant"}, {"content", ""}};
  const Json choice = {{"index", index}, {"delta", delta}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
  return dump_json(envelope(Json::array({choice})));
}

std::string ReplyFormat::chunk(const Choice& piece) {
  Json reply = envelope(Json::array({choice_json(piece)}));
  if (piece.finish_reason) {
    reply["timings"] = timings_json(piece.profile);
    reply["ran_on"] = piece.ran_on;
  }
  return dump_json(reply);
}

std::string ReplyFormat::usage_chunk(std::span<const Choice> choices) const {
  Json reply = envelope(Json::array());
  reply["usage"] = usage_json(choices);
  return dump_json(reply);
}

Json ReplyFormat::envelope(Json choices) const {
  const char* chat_object = options_.stream ? "chat.completion.chunk" : "chat.completion";
  // An ordered object copies its members when it grows, so there is room for all that may follow.
  Json::object_t reply;
  reply.reserve(8);
  reply["id"] = id_;
  reply["object"] = task_ == Task::kChat ? chat_object : "text_completion";
  reply["created"] = created_;
  reply["model"] = model_;
  reply["choices"] = std::move(choices);
  if (options_.include_usage) reply["usage"] = nullptr;
  return reply;
}

Json ReplyFormat::choice_json(const Choice& choice) {
  Json::object_t json;
  json.reserve(5);
  json["index"] = choice.index;
  if (task_ == Task::kChat) {
    json[options_.stream ? "delta" : "message"] = message_json(choice);
    json["logprobs"] = has_logprobs_ ? chat_logprobs(choice) : Json();
  } else {
    json["text"] = choice.text;
    json["logprobs"] = has_logprobs_ ? completion_logprobs(choice) : Json();
  }
  json["finish_reason"] = choice.finish_reason ? Json(finish_reason_name(*choice.finish_reason)) : Json();
  return json;
}

Json ReplyFormat::message_json(const Choice& choice) const {
  Json message = Json::object();
  if (!options_.stream) {
    message["role"] = "assistant";
    message["content"] = choice.tool_calls.empty() ? Json("") : Json();
  }
  if (!choice.text.empty()) message["content"] = choice.text;
  if (!choice.reasoning.empty()) message["reasoning_content"] = choice.reasoning;
  for (const auto& [index, call] : choice.tool_calls) {
    Json json;
    if (options_.stream) json["index"] = index;
    if (!call.id.empty()) {
      json["id"] = call.id;
      json["type"] = "function";
      json["function"]["name"] = call.name;
    }
    json["function"]["arguments"] = call.arguments;
    message["tool_calls"].push_back(std::move(json));
  }
  return message;
}

Json ReplyFormat::chat_logprobs(const Choice& choice) const {
  const auto describe = [&](const TokenLogprob& token) -> Json {
    const std::string bytes = tokenizer_.token_bytes(token.token_id);
    return {{"token", token_text(bytes)},
            {"logprob", finite(token.logprob)},
            {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
  };
  Json content = Json::array();
  for (const std::span<const TokenLogprob> tokens : choice.logprobs) {
    Json entry = describe(tokens.front());
    Json& likeliest = entry["top_logprobs"] = Json::array();
    for (const TokenLogprob& token : tokens.subspan(1)) likeliest.push_back(describe(token));
    content.push_back(std::move(entry));
  }
  return {{"content", std::move(content)}};
}

Json ReplyFormat::completion_logprobs(const Choice& choice) {
  Json texts = Json::array();
  Json logprobs = Json::array();
  Json tops = Json::array();
  Json offsets = Json::array();
  size_t& offset = text_offsets_[choice.index];
  for (const std::span<const TokenLogprob> tokens : choice.logprobs) {
    Json top = Json::object();
    for (const TokenLogprob& token : tokens.subspan(1)) {
      top.emplace(token_text(tokenizer_.token_bytes(token.token_id)), finite(token.logprob));
    }
    const std::string bytes = tokenizer_.token_bytes(tokens.front().token_id);
    top.emplace(token_text(bytes), finite(tokens.front().logprob));

    texts.push_back(token_text(bytes));
    logprobs.push_back(finite(tokens.front().logprob));
    tops.push_back(std::move(top));
    offsets.push_back(offset);
    offset += std::ranges::count_if(bytes, [](char byte) { return (byte & 0xc0) != 0x80; });
  }
  return {{"tokens", std::move(texts)},
          {"token_logprobs", std::move(logprobs)},
          {"top_logprobs", std::move(tops)},
          {"text_offset", std::move(offsets)}};
}

// A prompt counts once, however many answers it has.
Json ReplyFormat::usage_json(std::span<const Choice> choices) const {
  size_t prompt = 0;
  size_t cached = 0;
  size_t generated = 0;
  for (const Choice& choice : choices) {
    generated += choice.profile.generated_tokens;
    if (choice.index % options_.choices != 0) continue;
    prompt += choice.profile.prompt_tokens;
    cached += choice.profile.cached_tokens;
  }
  if (task_ == Task::kEmbedding) return {{"prompt_tokens", prompt}, {"total_tokens", prompt}};
  return {{"prompt_tokens", prompt},
          {"completion_tokens", generated},
          {"total_tokens", prompt + generated},
          {"prompt_tokens_details", {{"cached_tokens", cached}}}};
}

Json ReplyFormat::embeddings_json(std::span<const Choice> choices) const {
  Json data = Json::array();
  for (const Choice& choice : choices) {
    const std::vector<float> values = shortened(choice.embedding, options_.dimensions.value_or(SIZE_MAX));
    data.push_back({{"object", "embedding"},
                    {"index", choice.index},
                    {"embedding", options_.base64 ? Json(base64_of(values)) : Json(values)}});
  }
  return {{"object", "list"},
          {"model", model_},
          {"usage", usage_json(choices)},
          {"ran_on", ran_on(choices)},
          {"data", std::move(data)}};
}

}  // namespace triga::server
