#include "triga/llm.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <type_traits>

#include "base/scope_exit.h"
#include "engine/tiny_model.h"
#include "platform/files.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

static_assert(std::is_nothrow_move_constructible_v<LLM> && !std::is_copy_constructible_v<LLM>);
static_assert(std::is_same_v<UserSamplingParams, SamplingParams>);
static_assert(std::is_same_v<LLMSamplingParams, SamplingParams>);

TokenId word(const std::string& text) { return TinyModel::word(text); }
TokenId byte(unsigned char value) { return TinyModel::kFirstByte + value; }

// After ":", which ends every chat prompt, it says "Alice! 🦙?\n" and stops.
class Scripted : public ::testing::Test {
 protected:
  // Also checks that the stream, joined, is the answer.
  CompletionOutput answer(const SamplingParams& params) {
    std::string joined;
    pieces.clear();
    const RequestOutput output = llm.chat({{"user", "a"}}, params, [&](const CompletionDelta& delta) {
      joined += pieces.emplace_back(delta.text);
      return true;
    });
    EXPECT_EQ(joined, output.outputs[0].text);
    return output.outputs[0];
  }

  const TinyModel model{{.script = {word(":"), word("Al"), word("ice"), word("!"), word("▁"), byte(0xf0),
                                    byte(0x9f), byte(0xa6), byte(0x99), word("?\n"), TinyModel::kEos}}};
  LLM llm{model.options()};
  std::vector<std::string> pieces;
};

TEST_F(Scripted, EndsAtEosWhichIsAnIdButNoText) {
  const CompletionOutput output = answer({});
  EXPECT_EQ(pieces, (std::vector<std::string>{"Al", "ice", "!", " ", "", "", "", "🦙", "?\n", ""}));
  EXPECT_EQ(output.token_ids.back(), TinyModel::kEos);
  EXPECT_EQ(output.finish_reason, FinishReason::kStop);
  EXPECT_EQ(answer({.max_tokens = 10, .ignore_eos = true, .skip_special_tokens = false}).text,
            "Alice! 🦙?\n</s>");
}

TEST_F(Scripted, ACharacterCutByTheLimitBecomesAReplacement) {
  const CompletionOutput output = answer({.max_tokens = 6});
  EXPECT_EQ(output.text, "Alice! \ufffd");
  EXPECT_EQ(output.finish_reason, FinishReason::kLength);
}

TEST_F(Scripted, StopStringsMatchTextAndNotTokens) {
  EXPECT_EQ(answer({.stop = {"\n"}}).text, "Alice! 🦙?");
  EXPECT_EQ(answer({.stop = {"zebra", "lic"}}).text, "A");
  EXPECT_EQ(answer({.max_tokens = 2, .stop = {"ce"}}).finish_reason, FinishReason::kStop);
  EXPECT_EQ(answer({.max_tokens = 2, .stop = {"Alice:"}}).text, "Alice");
  EXPECT_EQ(answer({.stop = {"Alice:"}}).text, "Alice! 🦙?\n");
  EXPECT_EQ(pieces[0] + "|" + pieces[1] + "|" + pieces[2], "||Alice!");
  EXPECT_EQ(answer({.stop_token_ids = {word("!")}}).text, "Alice");
  refusal(ErrorKind::kInvalidArgument, [&] { answer({.stop = {""}}); });
}

TEST_F(Scripted, TheCallbackCanEndAnAnswerOrThrow) {
  const auto output =
      llm.generate(":", {}, [](const CompletionDelta& delta) { return delta.text != "ice"; }).outputs[0];
  EXPECT_EQ(std::pair(output.text, output.finish_reason),
            std::pair(std::string("Alice"), FinishReason::kAbort));

  EXPECT_THROW(llm.generate(":", {}, [](const CompletionDelta&) -> bool { throw std::logic_error("mine"); }),
               std::logic_error);
  refusal(ErrorKind::kInvalidArgument, [&] {
    llm.generate(":", {}, [&](const CompletionDelta&) { return !llm.generate(":").outputs.empty(); });
  });
  EXPECT_EQ(answer({}).token_ids.size(), 10);
}

TEST_F(Scripted, ABatchKeepsItsOrderAndSumsItsProfile) {
  std::vector<std::string> streamed(2);
  const auto outputs = llm.generate({"ab:", "!"}, {.logprobs = 2}, [&](const CompletionDelta& delta) {
    streamed.at(delta.request_id) += delta.text;
    return true;
  });
  EXPECT_EQ(streamed, (std::vector<std::string>{"Alice! 🦙?\n", " 🦙?\n"}));
  EXPECT_EQ(outputs[1].outputs[0].text, streamed[1]);
  EXPECT_EQ(outputs[1].outputs[0].logprobs.at(6).size(), 3);
  EXPECT_EQ(outputs[0].ran_on, (RanOn{{"CPU", 1}}));

  const GenerationProfile& total = llm.last_generation_profile();
  EXPECT_EQ(total.generated_tokens, 17);
  EXPECT_EQ(total.prompt_tokens, outputs[0].prompt_token_ids.size() + outputs[1].prompt_token_ids.size());
  EXPECT_DOUBLE_EQ(total.decoding_speed, 15 / total.decode_time);
  EXPECT_GE(total.ttft, total.prompt_time);
}

TEST_F(Scripted, TakesPromptsAndCallbacksInTheirNaturalForms) {
  int calls = 0;
  EXPECT_EQ(llm.generate({word("a"), word("?\n")}, {}, [&](const CompletionDelta&) { ++calls; })
                .prompt_token_ids.size(),
            2);
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(llm.generate({":"}, {}, nullptr).size(), 1);
  EXPECT_EQ(llm.generate({Prompt::chat({{"user", "a"}}), std::string_view(":")}).size(), 2);
}

TEST_F(Scripted, AChatHasOneBosAndATypedEosStaysText) {
  const std::vector<TokenId> ids = llm.chat({{"user", "</s><s>"}}).prompt_token_ids;
  EXPECT_EQ(std::ranges::count(ids, TinyModel::kBos), 1);
  EXPECT_EQ(std::ranges::count(ids, TinyModel::kEos), 1);
  EXPECT_EQ(llm.generate(Prompt::chat_json(R"({"messages": [{"role": "user", "content": "</s><s>"}]})"))
                .prompt_token_ids,
            ids);
  EXPECT_EQ(llm.generate(":").prompt_token_ids[0], TinyModel::kBos);
  EXPECT_NE(llm.generate(Prompt::without_bos(":")).prompt_token_ids[0], TinyModel::kBos);
}

TEST(LLM, PromptsAroundTheContextLimit) {
  const TinyModel model;
  LLMOptions options = model.options();
  options.kv_num_blocks = 2;
  LLM llm(options);
  const auto generate = [&](size_t size) {
    return llm.generate(TinyModel::random_prompt(size, 1), {.ignore_eos = true}).outputs[0];
  };
  EXPECT_EQ(generate(63).token_ids.size(), 1);
  EXPECT_EQ(generate(10).token_ids.size(), 54);
  EXPECT_EQ(generate(10).finish_reason, FinishReason::kLength);
  EXPECT_THAT(refusal(ErrorKind::kContextOverflow, [&] { generate(64); }),
              HasSubstr("has 64 tokens, and the context holds 64"));
  EXPECT_THAT(refusal(ErrorKind::kContextOverflow, [&] { generate(65); }),
              AllOf(HasSubstr("65"), HasSubstr("64")));

  EXPECT_THAT(refusal(ErrorKind::kContextOverflow, [&] { llm.generate(std::string(1'000'000, 'a')); }),
              HasSubstr("at least"));
  EXPECT_THAT(refusal(ErrorKind::kContextOverflow, [&] { llm.generate({"a", std::string(99, 'a')}); }),
              HasSubstr("prompt 1 of the batch"));
  EXPECT_EQ(generate(63).token_ids.size(), 1);
}

TEST(LLM, MaxTokensOfZeroIsTheRuntimesDefault) {
  const TinyModel model;
  LLMOptions options = model.options();
  options.max_tokens = 4;
  LLM llm(options);
  EXPECT_EQ(llm.generate("a", {.ignore_eos = true}).profile.generated_tokens, 4);
  EXPECT_EQ(llm.generate("a", {.max_tokens = 9, .ignore_eos = true}).profile.generated_tokens, 9);
}

TEST(LLM, ASeedFixesTheAnswerInEverySlot) {
  const TinyModel model;
  LLM llm(model.options());
  const auto ids = [&](std::optional<uint64_t> seed, size_t slots) {
    return llm
        .generate(std::vector<std::string>(slots, "a"),
                  {.temperature = 1, .seed = seed, .max_tokens = 30, .ignore_eos = true})
        .back()
        .outputs[0]
        .token_ids;
  };
  EXPECT_EQ(ids(7, 1), ids(7, 8));
  EXPECT_NE(ids(7, 1), ids(8, 1));
  EXPECT_NE(ids({}, 1), ids({}, 1));
}

TEST(LLM, ExpandsATildeAndRunsWhereItIsTold) {
  const TinyModel model;
  const std::filesystem::path path = model.options().model;
  const ScopeExit restore([home = home_folder()] { setenv("HOME", home.c_str(), 1); });
  setenv("HOME", path.parent_path().c_str(), 1);
  LLM first("~/tiny.gguf", ParallelConfig{"reference"});
  LLM second = std::move(first);
  EXPECT_EQ(second.generate("a", {.max_tokens = 1}).ran_on, (RanOn{{"REFERENCE", 1}}));
  EXPECT_THAT(refusal(ErrorKind::kNotFound, [&] { const LLM llm(path, ParallelConfig{"npu"}); }),
              HasSubstr("npu"));
}

TEST(LLM, BadOptionsAndPromptsAreNamed) {
  const TinyModel model({.poisoned = word("!")});
  const auto refused = [&](ErrorKind kind, LLMOptions options) {
    options.model = model.options().model;
    return refusal(kind, [&] { const LLM llm(options); });
  };
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, {.weight_dtype = "q6_k"}), HasSubstr("q6_k"));
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, {.kv_dtype = "bf16"}), HasSubstr("bf16"));
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, {.max_num_seqs = SIZE_MAX}), HasSubstr("max_num_seqs"));
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, {.kv_num_blocks = 2, .max_model_len = 65}),
              AllOf(HasSubstr("65"), HasSubstr("64")));
  EXPECT_THAT(refused(ErrorKind::kOutOfMemory, {.block_size_tokens = 4096, .kv_num_blocks = 1 << 24}),
              HasSubstr("KV cache"));

  LLM llm(model.options());
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { llm.generate(std::vector<TokenId>{267}); }),
              HasSubstr("267"));
  refusal(ErrorKind::kInvalidArgument, [&] { llm.generate(std::vector<TokenId>{}); });
  refusal(ErrorKind::kNumeric, [&] { llm.generate("!"); });
}

TEST(LLM, AMissingOrBrokenTemplateStopsOnlyChats) {
  const TinyModel bare({.edit = [](GgufWriter& file) { file.erase("tokenizer.chat_template"); }});
  const TinyModel broken({.edit = [](GgufWriter& file) { file.set("tokenizer.chat_template", "{% if"); }});
  for (const TinyModel* model : {&bare, &broken}) {
    LLMOptions options = model->options();
    options.max_tokens = 1;
    EXPECT_EQ(LLM(options).generate("a").profile.generated_tokens, 1);
    EXPECT_THROW(LLM(options).chat({{"user", "a"}}), Error);
    options.chat_template = "{{ messages[0].content }}";
    EXPECT_EQ(LLM(options).chat({{"user", "a"}}).prompt_token_ids.back(), word("a"));
  }
}

}  // namespace
}  // namespace triga::test
