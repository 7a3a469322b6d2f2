// Schemas, tools and reasoning, through the public API. The model is random, so only a grammar makes sense.
#include <gmock/gmock.h>

#include "engine/tiny_model.h"
#include "triga/llm.h"
#include "triga/llm_engine.h"

namespace triga::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

const std::string kSchema =
    R"({"type": "object", "properties": {"n": {"type": "integer", "minimum": 7, "maximum": 9}}, "required": ["n"]})";
const std::string kInstance = R"(^\s*\{\s*"n"\s*:\s*[7-9]\s*\}\s*$)";

LLM load(const TinyModel& model) {
  LLMOptions options = model.options();
  options.max_model_len = 4096;  // for the description of the tools, a token for each byte
  return LLM(options);
}

TEST(StructuredAnswer, FollowsASchemaAfterAnyPromptAndWithAnySampling) {
  const TinyModel model;
  LLM llm = load(model);
  for (SamplingParams params :
       std::vector<SamplingParams>{{.temperature = 0},
                                   {.temperature = 1e30F, .ignore_eos = true},
                                   {.top_k = 200},
                                   {.top_p = 0.5F, .logit_bias = {{TinyModel::kEos, 100}}},
                                   {.min_p = 0.5F, .logprobs = 3}}) {
    params.json_schema = kSchema;
    params.seed = 1;
    for (const RequestOutput& output : llm.generate({"a", Prompt::chat({{"user", "b"}})}, params)) {
      EXPECT_THAT(output.outputs[0].text, ContainsRegex(kInstance));
      EXPECT_EQ(output.outputs[0].finish_reason, FinishReason::kStop);
    }
  }
}

TEST(StructuredAnswer, ANamedToolIsCalledAndItsResultGoesBack) {
  const TinyModel model;
  LLM llm = load(model);
  const ChatOptions options{.tools = {{"other"}, {"count", "Counts.", kSchema}},
                            .tool_choice = "count",
                            .parallel_tool_calls = false};
  std::vector<ChatMessage> messages = {{"user", "a"}};
  std::string streamed;
  const auto listen = [&](const CompletionDelta& delta) {
    for (const ToolCallDelta& piece : delta.tool_calls) streamed += piece.arguments;
  };
  const CompletionOutput answer =
      llm.generate(Prompt::chat(messages, options), {.seed = 1}, listen).outputs[0];
  ASSERT_EQ(answer.tool_calls.size(), 1);
  const ToolCall& call = answer.tool_calls[0];
  EXPECT_EQ(std::tuple(answer.finish_reason, answer.text, call.name, call.arguments),
            std::tuple(FinishReason::kToolCalls, "", "count", streamed));
  EXPECT_THAT(call.arguments, ContainsRegex(kInstance));

  const SamplingParams cut{.seed = 1, .max_tokens = answer.token_ids.size() - 4};  // inside the arguments
  const CompletionOutput unfinished = llm.generate(Prompt::chat(messages, options), cut).outputs[0];
  EXPECT_EQ(std::tuple(unfinished.finish_reason, unfinished.tool_calls.size()),
            std::tuple(FinishReason::kLength, 1));

  messages.push_back({.role = "assistant", .tool_calls = {call}});
  messages.push_back({.role = "tool", .content = "seventeen", .tool_call_id = call.id});
  const LLMEngine engine({model.options()});
  EXPECT_THAT(engine.detokenize(engine.tokenize(Prompt::chat(messages, options))), HasSubstr("seventeen"));
}

TEST(StructuredAnswer, ReasoningIsApartAndNoStopStringEndsIt) {
  const auto byte = [](char value) { return TinyModel::kFirstByte + value; };
  std::vector<TokenId> script = {byte('\n'), TinyModel::word("Al")};
  for (const char letter : std::string_view("</think>")) script.push_back(byte(letter));
  script.insert(script.end(), {TinyModel::word("ice"), TinyModel::word("!"), TinyModel::kEos});
  const TinyModel model({.script = script});
  LLMOptions options = model.options();
  options.chat_template = "{{ messages[0].content }}{{ '<think>\\n' }}";
  const CompletionOutput answer = LLM(options).chat({{"user", "a"}}, {.stop = {"Al", "!"}}).outputs[0];
  EXPECT_EQ(std::tuple(answer.reasoning, answer.text), std::tuple("Al", "ice"));
}

}  // namespace
}  // namespace triga::test
