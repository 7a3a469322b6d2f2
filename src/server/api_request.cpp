#include "server/api_request.h"

#include <initializer_list>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/spelling.h"
#include "engine/sampling_rules.h"
#include "server/api_error.h"
#include "server/limits.h"
#include "server/request_fields.h"
#include "server/speech_form.h"

namespace triga::server {
namespace {

constexpr int64_t kMaxCount = std::numeric_limits<int32_t>::max();
constexpr size_t kDefaultCompletionTokens = 16;  // OpenAI's

[[noreturn]] void refuse_unsupported(std::string_view name, std::string_view detail = {}) {
  throw ApiError(400, "unsupported_parameter", fmt::format("{}{} is not supported", name, detail),
                 std::string(name));
}

// Routers fill in the fields that a client left out, with values that ask for nothing.
bool asks_for_something(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value.get<double>() != 0;
  return value.is_string() ? !value.get_ref<const std::string&>().empty() : !value.empty();
}

void refuse_any(const Fields& fields, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const Json* value = fields.find(name); value != nullptr && asks_for_something(*value)) {
      refuse_unsupported(name);
    }
  }
}

void check_size(const Json& list, std::string_view name, size_t limit) {
  if (list.size() <= limit) return;
  throw ApiError(400, "limit_exceeded",
                 fmt::format("{} has {} items, and may have at most {}", name, list.size(), limit),
                 std::string(name));
}

std::shared_ptr<const Json> parse_body(std::string_view body) {
  try {
    return std::make_shared<const Json>(parse_json(body, "the body"));
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::kInvalidFile ? ApiError(400, "invalid_json", error.what())
                                                  : ApiError::from(error);
  }
}

std::optional<PowerMode> read_power_mode(const Fields& fields) {
  const std::string text = fields.string("power_mode").value_or("");
  try {
    return parse_power_mode(text);
  } catch (const Error& error) {
    throw ApiError(400, "invalid_value", fmt::format("power_mode: {}", error.what()), "power_mode");
  }
}

// A text, an array of ids, or an array of either.
std::vector<PromptForm> read_prompts(const Fields& fields, std::string_view key) {
  const bool add_bos = fields.boolean("add_special_tokens").value_or(true);
  const auto read_one = [&](const Json& prompt, std::string_view name) -> PromptForm {
    if (prompt.is_string()) return PlainText{prompt.get<std::string>(), add_bos};
    if (!prompt.is_array() || prompt.empty()) refuse_field(name, "a string or an array of token ids", prompt);
    return as_token_ids(prompt, name);
  };
  const Json& given = fields.required(key);
  if (!given.is_array() || given.empty() || given.front().is_number()) return {read_one(given, key)};

  check_size(given, key, kMaxRequestSequences);
  std::vector<PromptForm> prompts;
  for (const Json& prompt : given)
    prompts.push_back(read_one(prompt, fmt::format("{}[{}]", key, prompts.size())));
  return prompts;
}

std::vector<PromptForm> read_chat(const Fields& fields, const ChatRequest& body) {
  fields.required("messages");
  refuse_any(fields, {"functions", "function_call", "continue_final_message", "chat_template", "documents"});
  if (fields.boolean("add_generation_prompt") == false)
    refuse_unsupported("add_generation_prompt", " as false");
  return {body};
}

std::vector<std::string> read_stops(const Json& given) {
  if (given.is_string()) return {given.get<std::string>()};
  if (!given.is_array()) refuse_field("stop", "a string or an array of strings", given);
  std::vector<std::string> stops;
  for (const Json& stop : given) {
    if (!stop.is_string()) refuse_field(fmt::format("stop[{}]", stops.size()), "a string", stop);
    stops.push_back(stop.get<std::string>());
  }
  return stops;
}

std::map<TokenId, float> read_logit_bias(const Json& given) {
  if (!given.is_object()) refuse_field("logit_bias", "an object", given);
  check_size(given, "logit_bias", kMaxListedTokens);
  std::map<TokenId, float> biases;
  for (const auto& [key, bias] : given.get_ref<const Json::object_t&>()) {
    const auto id = parse_unsigned(key);
    if (!id || !std::in_range<TokenId>(*id)) refuse_field("logit_bias", "keyed by token ids", key);
    if (!bias.is_null())
      biases[static_cast<TokenId>(*id)] = as_float(bias, fmt::format("logit_bias.{}", *id));
  }
  return biases;
}

// Any 64 bits, signed or not.
uint64_t read_seed(const Json& given) {
  if (given.is_number_unsigned()) return given.get<uint64_t>();
  using Limits = std::numeric_limits<int64_t>;
  return static_cast<uint64_t>(as_integer(given, "seed", Limits::min(), Limits::max()));
}

// The ranges of the numbers are the engine's to check.
SamplingParams read_sampling(const Fields& fields) {
  refuse_any(fields, {"use_beam_search", "min_tokens", "bad_words", "allowed_token_ids", "prompt_logprobs",
                      "include_stop_str_in_output", "truncate_prompt_tokens", "structured_outputs", "grammar",
                      "json_schema", "guided_json", "guided_regex", "guided_choice", "guided_grammar"});
  SamplingParams params;
  params.temperature = fields.number("temperature");
  params.top_k = fields.integer("top_k", -1, kMaxCount);
  params.top_p = fields.number("top_p");
  if (params.top_p == 0) params.top_p = std::numeric_limits<float>::min();  // the likeliest token alone
  params.min_p = fields.number("min_p");
  params.repetition_penalty = fields.number("repetition_penalty");
  params.presence_penalty = fields.number("presence_penalty").value_or(0);
  params.frequency_penalty = fields.number("frequency_penalty").value_or(0);
  const int64_t max_tokens = fields.integer("max_tokens", 1, kMaxCount).value_or(0);
  params.max_tokens = fields.integer("max_completion_tokens", 1, kMaxCount).value_or(max_tokens);
  params.ignore_eos = fields.boolean("ignore_eos").value_or(false);
  params.skip_special_tokens = fields.boolean("skip_special_tokens").value_or(true);
  if (const Json* seed = fields.find("seed")) params.seed = read_seed(*seed);
  if (const Json* stop = fields.find("stop")) params.stop = read_stops(*stop);
  std::erase(params.stop, "");  // what a blank field in a form gives
  if (const Json* ids = fields.find("stop_token_ids")) {
    check_size(*ids, "stop_token_ids", kMaxListedTokens);
    params.stop_token_ids = as_token_ids(*ids, "stop_token_ids");
  }
  if (const Json* bias = fields.find("logit_bias")) params.logit_bias = read_logit_bias(*bias);
  return params;
}

// What chats and completions share.
void read_generation(const Fields& fields, ApiRequest& request) {
  request.params = read_sampling(fields);
  ReplyOptions& reply = request.reply;
  reply.choices = fields.integer("n", 1, kMaxChoices).value_or(1);
  if (const size_t sequences = request.prompts.size() * reply.choices; sequences > kMaxRequestSequences) {
    throw ApiError(
        400, "limit_exceeded",
        fmt::format("the prompts times n are {}, and may be at most {}", sequences, kMaxRequestSequences),
        "n");
  }
  if (std::cmp_greater(fields.integer("best_of", 0, kMaxCount).value_or(1), reply.choices)) {
    refuse_unsupported("best_of", " above n");
  }
  reply.stream = fields.boolean("stream").value_or(false);
  if (const auto options = fields.object("stream_options")) {
    reply.include_usage = options->boolean("include_usage").value_or(false);
  }
}

void read_chat_extras(const Fields& fields, ApiRequest& request) {
  refuse_any(fields, {"audio", "echo"});
  if (fields.find("web_search_options") != nullptr) refuse_unsupported("web_search_options");
  if (const Json* modalities = fields.find("modalities");
      modalities != nullptr && asks_for_something(*modalities) && *modalities != Json::array({"text"})) {
    refuse_unsupported("modalities", " other than [\"text\"]");
  }
  const int64_t alternatives = fields.integer("top_logprobs", 0, kMaxLogprobs).value_or(0);
  if (fields.boolean("logprobs").value_or(false)) {
    request.params.logprobs = alternatives;
  } else if (alternatives != 0) {
    throw ApiError(400, "invalid_value", "top_logprobs needs logprobs to be true", "top_logprobs");
  }
}

// A chat's response_format is read with its messages.
std::string read_completion_schema(const Fields& format) {
  const Json& type = format.required("type");
  if (type == "text") return {};
  if (type == "json_object") {
    const Json* schema = format.find("schema");
    return schema != nullptr ? dump_json(*schema) : R"({"type": "object"})";
  }
  if (type != "json_schema") refuse_field("response_format.type", "text, json_object or json_schema", type);
  return dump_json(Fields(format.required("json_schema"), "response_format.json_schema").required("schema"));
}

void read_completion_extras(const Fields& fields, ApiRequest& request) {
  refuse_any(fields, {"suffix"});
  SamplingParams& params = request.params;
  if (params.max_tokens == 0) params.max_tokens = kDefaultCompletionTokens;
  params.logprobs = fields.integer("logprobs", 0, kMaxLogprobs);
  if (const auto format = fields.object("response_format"))
    params.json_schema = read_completion_schema(*format);
  request.reply.echo = fields.boolean("echo").value_or(false);
  if (request.reply.echo && params.logprobs) refuse_unsupported("echo", " with logprobs");
}

void read_embedding_extras(const Fields& fields, ReplyOptions& reply) {
  refuse_any(fields, {"truncate_prompt_tokens"});
  reply.dimensions = fields.integer("dimensions", 1, kMaxCount);
  const std::string format = fields.string("encoding_format").value_or("float");
  if (format != "float" && format != "base64") refuse_field("encoding_format", "float or base64", format);
  reply.base64 = format == "base64";
}

TranscriptStyle read_transcript_style(const Fields& fields) {
  const std::string format = fields.string("response_format").value_or("json");
  if (format == "json") return TranscriptStyle::kJson;
  if (format == "text") return TranscriptStyle::kText;
  if (format == "verbose_json") return TranscriptStyle::kVerboseJson;
  if (format == "srt") return TranscriptStyle::kSrt;
  if (format == "vtt") return TranscriptStyle::kVtt;
  refuse_field("response_format", "json, text, verbose_json, srt or vtt", format);
}

void check_granularities(const Fields& fields, bool has_times) {
  constexpr const char* kName = "timestamp_granularities";
  const Json* given = fields.find(kName);
  if (given == nullptr) return;
  for (const Json& unit : given->is_array() ? *given : Json::array({*given})) {
    if (unit == "word") refuse_unsupported(kName, " by word, rather than by segment,");
    if (unit != "segment") refuse_field(kName, "segment", unit);
  }
  if (has_times) return;
  throw ApiError(400, "invalid_value", fmt::format("{} needs the response_format verbose_json", kName),
                 kName);
}

void read_speech(const Fields& fields, MediaFile audio, ApiRequest& request) {
  refuse_any(fields, {"include", "keywords", "languages", "known_speaker_names", "known_speaker_references"});
  if (const Json* chunking = fields.find("chunking_strategy"); chunking != nullptr && *chunking != "auto")
    refuse_unsupported("chunking_strategy", " other than auto");
  request.params = read_sampling(fields);

  ReplyOptions& reply = request.reply;
  reply.transcript = read_transcript_style(fields);
  const bool has_times =
      reply.transcript != TranscriptStyle::kJson && reply.transcript != TranscriptStyle::kText;
  check_granularities(fields, has_times);
  reply.stream = fields.boolean("stream").value_or(false);
  if (reply.stream && has_times) refuse_unsupported("stream", " with a response_format that has times");
  request.prompts = {Speech{std::move(audio),
                            {.language = fields.string("language").value_or(""),
                             .translate = request.task == Task::kTranslation,
                             .timestamps = has_times,
                             .prompt = fields.string("prompt").value_or("")}}};
}

}  // namespace

ApiRequest read_request(Task task, std::string_view body, std::string_view content_type) {
  SpeechForm form = is_speech(task) ? read_speech_form(content_type, body) : SpeechForm{};
  const std::shared_ptr<const Json> json = is_speech(task) ? form.fields : parse_body(body);
  const Fields fields(*json);
  ApiRequest request{.task = task, .model = fields.string("model"), .power_mode = read_power_mode(fields)};
  switch (task) {
    case Task::kChat:
      request.prompts = read_chat(fields, json);
      read_generation(fields, request);
      read_chat_extras(fields, request);
      break;
    case Task::kCompletion:
      request.prompts = read_prompts(fields, "prompt");
      read_generation(fields, request);
      read_completion_extras(fields, request);
      break;
    case Task::kEmbedding:
      request.prompts = read_prompts(fields, "input");
      read_embedding_extras(fields, request.reply);
      break;
    case Task::kRenderChat: request.prompts = read_chat(fields, json); break;
    case Task::kRenderCompletion: request.prompts = read_prompts(fields, "prompt"); break;
    case Task::kTokenize:
      request.prompts =
          fields.find("messages") != nullptr ? read_chat(fields, json) : read_prompts(fields, "prompt");
      if (request.prompts.size() != 1) refuse_field("prompt", "one string", fields.required("prompt"));
      request.reply.token_strings = fields.boolean("return_token_strs").value_or(false);
      break;
    case Task::kDetokenize: request.prompts = {as_token_ids(fields.required("tokens"), "tokens")}; break;
    case Task::kTranscription:
    case Task::kTranslation: read_speech(fields, std::move(form.audio), request); break;
  }
  return request;
}

}  // namespace triga::server
