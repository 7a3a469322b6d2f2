#include "server/api_request.h"

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <rapidcheck/gtest.h>

#include "engine/sampling_rules.h"
#include "server/api_error.h"
#include "server/http_text.h"
#include "server/limits.h"

namespace triga::server {
namespace {

constexpr std::array kTasks = {Task::kChat,       Task::kCompletion,       Task::kEmbedding,
                               Task::kRenderChat, Task::kRenderCompletion, Task::kTokenize,
                               Task::kDetokenize};

const std::vector<std::string> kOptionalFields = {"model",
                                                  "power_mode",
                                                  "temperature",
                                                  "top_k",
                                                  "top_p",
                                                  "min_p",
                                                  "repetition_penalty",
                                                  "presence_penalty",
                                                  "frequency_penalty",
                                                  "max_tokens",
                                                  "max_completion_tokens",
                                                  "ignore_eos",
                                                  "seed",
                                                  "stop",
                                                  "stop_token_ids",
                                                  "logit_bias",
                                                  "n",
                                                  "best_of",
                                                  "stream",
                                                  "stream_options",
                                                  "logprobs",
                                                  "top_logprobs",
                                                  "echo",
                                                  "suffix",
                                                  "response_format",
                                                  "dimensions",
                                                  "encoding_format",
                                                  "add_special_tokens",
                                                  "skip_special_tokens",
                                                  "return_token_strs",
                                                  "modalities"};

template <class Number>
Number any_from(Number least, Number most) {
  return *rc::gen::resize(100, rc::gen::inRange<Number>(least, most + 1));
}

// Leans to the values at which a reader could go wrong.
Json any_json(int depth = 0) {
  static const Json awkward = Json::parse(R"([null, true, false, 0, 1, -1, 2.0, 0.5, 21, 129, 2147483648,
      -9223372036854775808, 18446744073709551615, 1e39, -1e308, "", "1", "base64", "json_schema", [], [[]], {}])");
  static const std::vector<std::string> keys = {"1",           "-1",     "99999999999",  "type",
                                                "json_schema", "schema", "include_usage"};
  const int kind = any_from(0, depth < 3 ? 5 : 3);
  if (kind < 3) return awkward[any_from<size_t>(0, awkward.size() - 1)];
  if (kind == 3) return *rc::gen::arbitrary<std::string>();
  Json container = kind == 4 ? Json::array() : Json::object();
  for (int i = any_from(1, 3); i > 0; --i) {
    Json item = any_json(depth + 1);
    (kind == 4 ? container.emplace_back() : container[*rc::gen::elementOf(keys)]) = std::move(item);
  }
  return container;
}

// Good for every task.
Json good_body() {
  return Json::parse(
      R"({"messages": [{"role": "user", "content": "Hi"}], "prompt": "Hi", "input": "Hi", "tokens": [1]})");
}

void expect_sound_or_refused(Task task, const std::string& body) {
  try {
    const ApiRequest request = read_request(task, body);
    RC_ASSERT(!request.prompts.empty());
    RC_ASSERT(request.reply.choices >= 1U && request.reply.choices <= kMaxChoices);
    RC_ASSERT(request.params.logprobs.value_or(0) <= kMaxLogprobs);
    RC_ASSERT(request.reply.dimensions.value_or(1) != 0U);
    RC_ASSERT(std::isfinite(request.params.temperature.value_or(0)));
    for (const TokenId id : request.params.stop_token_ids) RC_ASSERT(id >= 0);
    for (const auto& [id, bias] : request.params.logit_bias) RC_ASSERT(id >= 0 && std::isfinite(bias));
  } catch (const ApiError& error) {
    RC_ASSERT(error.status() == 400);
    RC_ASSERT(std::string_view(error.what()).find(error.param()) != std::string_view::npos);
    RC_ASSERT(Json::parse(error.response().body)["error"]["code"] == std::string(error.code()));
  }
}

RC_GTEST_PROP(ReadRequest, AnyValueInAnyFieldIsTakenOrRefusedByName, ()) {
  std::vector<std::string> names = kOptionalFields;
  names.insert(names.end(), {"messages", "prompt", "input", "tokens"});
  const Json value = any_json();
  const Task task = *rc::gen::elementOf(kTasks);
  for (const std::string& name : names) {
    Json body = good_body();
    body[name] = value;
    expect_sound_or_refused(task, dump_json(body));
  }
}

RC_GTEST_PROP(ReadRequest, DamagedTextIsTakenOrRefused, ()) {
  std::string body = dump_json(good_body());
  for (int i = any_from(1, 4); i > 0; --i)
    body[any_from<size_t>(0, body.size() - 1)] = *rc::gen::arbitrary<char>();
  if (*rc::gen::arbitrary<bool>()) body.resize(any_from<size_t>(0, body.size()));
  expect_sound_or_refused(*rc::gen::elementOf(kTasks), body);
}

RC_GTEST_PROP(ReadRequest, NullsAndUnknownFieldsChangeNothing, ()) {
  Json body = good_body();
  for (const std::string& name : kOptionalFields) {
    if (*rc::gen::arbitrary<bool>()) body[name] = nullptr;
  }
  body["x_" + *rc::gen::arbitrary<std::string>()] = any_json();
  const Task task = *rc::gen::elementOf(kTasks);
  const ApiRequest request = read_request(task, dump_json(body));
  const SamplingParams& params = request.params;
  RC_ASSERT(!request.model && !params.temperature && !params.seed && !params.logprobs && params.stop.empty());
  RC_ASSERT(params.max_tokens == (task == Task::kCompletion ? 16U : 0U));
  RC_ASSERT(request.reply.choices == 1U && !request.reply.stream && !request.reply.base64);
}

RC_GTEST_PROP(ReadRequest, KeepsEveryValueThatItIsGiven, (int64_t seed, bool stream)) {
  const auto id = rc::gen::resize(100, rc::gen::inRange<TokenId>(0, INT32_MAX));
  const auto ids = rc::gen::nonEmpty(rc::gen::container<std::vector<TokenId>>(id));
  const auto prompts = *rc::gen::container<std::vector<std::vector<TokenId>>>(any_from<size_t>(1, 4), ids);
  const float top_p = any_from(1, 1000) / 1000.0F;
  const size_t n = any_from<size_t>(1, kMaxChoices);
  const TokenId biased = *id;
  const Json body = {{"prompt", prompts},
                     {"seed", seed},
                     {"stream", stream},
                     {"top_p", top_p},
                     {"n", static_cast<double>(n)},
                     {"stop_token_ids", prompts[0]},
                     {"logit_bias", {{std::to_string(biased), -top_p}}}};

  const ApiRequest request = read_request(Task::kCompletion, dump_json(body));
  RC_ASSERT(request.prompts.size() == prompts.size());
  for (size_t i = 0; i < prompts.size(); ++i)
    RC_ASSERT(std::get<std::vector<TokenId>>(request.prompts[i]) == prompts[i]);
  RC_ASSERT(request.params.seed.value() == static_cast<uint64_t>(seed));
  RC_ASSERT(request.params.top_p.value() == top_p && request.params.logit_bias.at(biased) == -top_p);
  RC_ASSERT(request.params.stop_token_ids == prompts[0]);
  RC_ASSERT(request.reply.choices == n && request.reply.stream == stream);
}

RC_GTEST_PROP(PathOfTarget, UndoesPercentEncodingOnce, (const std::string& path, const std::string& query)) {
  std::string target;
  for (const char c : path) {
    const bool escaped = c == '%' || c == '?' || *rc::gen::arbitrary<bool>();
    target += escaped ? fmt::format("%{:02X}", static_cast<unsigned char>(c)) : std::string(1, c);
  }
  RC_ASSERT(path_of_target(target) == path);
  RC_ASSERT(path_of_target(target + '?' + query) == path);
}

TEST(PathOfTarget, KeepsAMalformedEscape) {
  for (const char* target : {"/%", "/%4", "/%4z", "/%-1"}) EXPECT_EQ(path_of_target(target), target);
}

}  // namespace
}  // namespace triga::server
