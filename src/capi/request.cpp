#include "capi/request.h"

#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "capi/arguments.h"

namespace triga::capi {
namespace {

// `place` names it in errors, unless it has a path.
Media read_media(const triga_media& given, const std::string& place) {
  if (given.kind != TRIGA_MEDIA_IMAGE && given.kind != TRIGA_MEDIA_AUDIO)
    fail(ErrorKind::kInvalidArgument, "the kind of {} is {}, which is no TRIGA_MEDIA", place, given.kind);
  const bool is_image = given.kind == TRIGA_MEDIA_IMAGE;
  const std::string path = read_name(given.path, "the path of " + place);
  const auto bytes =
      read_array(static_cast<const std::byte*>(given.data), given.size, "the data of " + place);
  if (path.empty())
    return is_image ? Media::image_from_bytes(bytes, place) : Media::audio_from_bytes(bytes, place);
  if (!bytes.empty()) fail(ErrorKind::kInvalidArgument, "{} has both a path and data", place);
  return is_image ? Media::image(path) : Media::audio(path);
}

ChatMessage read_message(const triga_message& given, size_t index) {
  ChatMessage message{.role = read_text(given.role, "a message's role"),
                      .content = read_text(given.content, "a message's content"),
                      .reasoning = read_text(given.reasoning, "a message's reasoning"),
                      .tool_call_id = read_text(given.tool_call_id, "a message's tool_call_id")};
  for (const triga_tool_call& call : read_structs(given.tool_calls, given.tool_call_count, "tool_calls")) {
    message.tool_calls.push_back({read_text(call.id, "a tool call's id"),
                                  read_text(call.name, "a tool call's name"),
                                  read_text(call.arguments, "a tool call's arguments")});
  }
  for (const triga_media& media : read_structs(given.media, given.media_count, "media"))
    message.media.push_back(
        read_media(media, fmt::format("messages[{}].media[{}]", index, message.media.size())));
  return message;
}

Prompt read_conversation(const triga_conversation& given) {
  std::vector<ChatMessage> messages;
  for (const triga_message& message : read_structs(given.messages, given.message_count, "messages"))
    messages.push_back(read_message(message, messages.size()));
  ChatOptions options{.tool_choice = read_text(given.tool_choice, "tool_choice"),
                      .parallel_tool_calls = !given.single_tool_call,
                      .chat_template_kwargs = read_text(given.chat_template_kwargs, "chat_template_kwargs")};
  for (const triga_tool& tool : read_structs(given.tools, given.tool_count, "tools")) {
    options.tools.push_back({read_text(tool.name, "a tool's name"),
                             read_text(tool.description, "a tool's description"),
                             read_text(tool.parameters, "a tool's parameters"), tool.strict});
  }
  return Prompt::chat(messages, options);
}

// The parts of a chat request that stand for a file, with their places.
std::vector<std::pair<std::string, Json*>> find_media_parts(Json& request) {
  const auto array_at = [](Json& object, const char* key) {
    return object.contains(key) && object[key].is_array() ? std::span(object[key].get_ref<Json::array_t&>())
                                                          : std::span<Json>();
  };
  std::vector<std::pair<std::string, Json*>> found;
  const std::span<Json> messages = array_at(request, "messages");
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::span<Json> parts = array_at(messages[i], "content");
    for (size_t j = 0; j < parts.size(); ++j) {
      const Json* type = find_member(parts[j], "type");
      if (type != nullptr && (*type == "image" || *type == "audio"))
        found.emplace_back(fmt::format("messages[{}].content[{}]", i, j), &parts[j]);
    }
  }
  return found;
}

ChatRequest read_chat_json(const std::string& text, std::span<const triga_media> media) {
  auto request = std::make_shared<Json>(parse_argument(text, "the chat request"));
  if (media.empty()) return request;
  const auto parts = find_media_parts(*request);
  if (parts.size() != media.size()) {
    fail(ErrorKind::kInvalidArgument,
         "the chat request has {} parts of the type image or audio, and {} files for them", parts.size(),
         media.size());
  }
  for (size_t i = 0; i < media.size(); ++i) {
    const auto& [place, part] = parts[i];
    Json filled = media_part(file_of(read_media(media[i], place)));
    if (filled["type"] != (*part)["type"])
      fail(ErrorKind::kInvalidArgument, "{} has the type {}, and media[{}] is of the other kind", place,
           (*part)["type"].dump(), i);
    *part = std::move(filled);
  }
  return request;
}

Prompt read_transcription(const triga_transcription& given) {
  const triga_media audio = read_struct(given.audio, "the audio");
  if (audio.kind == TRIGA_MEDIA_IMAGE)
    fail(ErrorKind::kInvalidArgument, "a transcription takes audio, and was given an image");
  return Prompt::transcription(read_media(audio, "the audio"),
                               {.language = read_name(given.language, "language"),
                                .translate = given.translate,
                                .timestamps = given.timestamps,
                                .prompt = read_text(given.prompt, "the prompt")});
}

// A prompt whose kind was not set would otherwise pass for an empty text.
void check_unused_fields(const triga_prompt& given) {
  const auto refuse_if = [&](bool unused, const char* field) {
    if (unused)
      fail(ErrorKind::kInvalidArgument, "the prompt has {}, which its kind ({}) does not use", field,
           given.kind);
  };
  const bool is_tokens = given.kind == TRIGA_PROMPT_TOKENS;
  const bool is_chat = given.kind == TRIGA_PROMPT_CHAT;
  const bool is_speech = given.kind == TRIGA_PROMPT_TRANSCRIPTION;
  refuse_if(!is_tokens && given.token_count != 0, "token_ids");
  refuse_if(!is_chat && given.conversation != nullptr, "conversation");
  refuse_if(!is_speech && given.transcription != nullptr, "transcription");
  refuse_if(given.kind != TRIGA_PROMPT_CHAT_JSON && given.media_count != 0, "media");
  refuse_if((is_tokens || is_chat || is_speech) && given.text.size != 0, "text");
}

}  // namespace

PromptForm read_prompt(const triga_prompt& given) {
  check_unused_fields(given);
  std::string text = read_text(given.text, "the prompt");
  const std::span<const TokenId> ids = read_array(given.token_ids, given.token_count, "token_ids");
  switch (given.kind) {
    case TRIGA_PROMPT_TEXT: return PlainText{std::move(text)};
    case TRIGA_PROMPT_TEXT_WITHOUT_BOS: return PlainText{.text = std::move(text), .add_bos = false};
    case TRIGA_PROMPT_TOKENS: return std::vector(ids.begin(), ids.end());
    case TRIGA_PROMPT_CHAT:
      return form_of(read_conversation(read_struct(given.conversation, "conversation")));
    case TRIGA_PROMPT_CHAT_JSON:
      return read_chat_json(text, read_structs(given.media, given.media_count, "media"));
    case TRIGA_PROMPT_TRANSCRIPTION:
      return form_of(read_transcription(read_struct(given.transcription, "transcription")));
    default:
      fail(ErrorKind::kInvalidArgument, "the prompt's kind is {}, which is no TRIGA_PROMPT", given.kind);
  }
}

SamplingParams read_params(const triga_sampling_params* given) {
  const triga_sampling_params from = read_struct_or_defaults(given, "params");
  SamplingParams params{.temperature = read_optional(from.temperature),
                        .top_k = read_optional(from.top_k),
                        .top_p = read_optional(from.top_p),
                        .min_p = read_optional(from.min_p),
                        .repetition_penalty = read_optional(from.repetition_penalty),
                        .presence_penalty = from.presence_penalty,
                        .frequency_penalty = from.frequency_penalty,
                        .json_schema = read_text(from.json_schema, "json_schema"),
                        .seed = read_optional(from.seed),
                        .max_tokens = from.max_tokens,
                        .ignore_eos = from.ignore_eos,
                        .skip_special_tokens = !from.keep_special_tokens,
                        .logprobs = read_optional(from.logprobs)};
  for (const triga_string stop : read_array(from.stop, from.stop_count, "stop"))
    params.stop.push_back(read_text(stop, "a stop string"));
  const std::span<const TokenId> ids =
      read_array(from.stop_token_ids, from.stop_token_count, "stop_token_ids");
  params.stop_token_ids.assign(ids.begin(), ids.end());
  for (const auto [id, bias] : read_array(from.logit_bias, from.logit_bias_count, "logit_bias")) {
    if (!params.logit_bias.emplace(id, bias).second)
      fail(ErrorKind::kInvalidArgument, "logit_bias has the token {} twice", id);
  }
  return params;
}

}  // namespace triga::capi
