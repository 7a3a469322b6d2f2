#include <algorithm>
#include <random>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <rapidcheck/gtest.h>

#include "text/reply/model.h"

namespace triga::test {
namespace {

// RapidCheck gives the seed. Its own generators are slow to compile, and these inputs shrink badly anyway.
class Dice {
 public:
  Dice() : random_(*rc::gen::resize(100, rc::gen::arbitrary<uint32_t>())) {}

  size_t below(size_t count) { return random_() % count; }
  template <class Items>
  auto one_of(const Items& items) {
    return items[below(std::size(items))];
  }
  template <class Items>
  std::string text_of(const Items& pieces, size_t most) {
    std::string text;
    for (size_t left = below(most + 1); left > 0; --left) text += one_of(pieces);
    return text;
  }

 private:
  std::mt19937 random_;
};

constexpr std::string_view kAwkward[] = {
    "a", " ",    "\n",           "\"",       "\\",           "}", "{", "<", "é", "🦙", "\x01",
    "1", "null", "</tool_call>", "</think>", "</parameter>x"};

Json random_arguments(Dice& dice) {
  Json arguments = Json::object();
  if (dice.below(2) == 0) arguments["s"] = dice.text_of(kAwkward, 8);
  if (dice.below(2) == 0) arguments["i"] = static_cast<int>(dice.below(200)) - 100;
  if (dice.below(2) == 0) arguments["b"] = dice.below(2) == 0;
  if (dice.below(2) == 0) arguments["a"] = Json::array({dice.text_of(kAwkward, 4), nullptr, 0.5});
  if (dice.below(3) == 0) arguments["o"] = random_arguments(dice);
  return arguments;
}

RC_GTEST_PROP(Properties, CallsMakeTheRoundTripHoweverTheyAreCut, ()) {
  Dice dice;
  const CallStyle style = dice.one_of(kStyles);
  const std::string content = style == CallStyle::kLlama ? "" : "So.";
  std::string text = "<think>Hm.</think>\n" + content;
  std::vector<Call> calls(1 + dice.below(3));
  for (Call& call : calls) {
    const Json arguments = random_arguments(dice);
    call = {"f", dump_json(arguments, dice.below(2) == 0 ? -1 : 2)};
  }
  text += "\n" + written(style, calls);
  RC_LOG() << text;
  const Reply reply =
      Client(format_for(style, Thinking::kPossible)).push_cut(text, [&] { return dice.below(9); }).end();
  RC_ASSERT(reply.reasoning == "Hm." && reply.content == content && reply.calls.size() == calls.size());
  for (size_t i = 0; i < calls.size(); ++i) {
    RC_ASSERT(dump_json(parse_json(reply.calls[i].second, "the arguments")) ==
              dump_json(parse_json(calls[i].arguments, "the call")));
  }
}

RC_GTEST_PROP(Properties, AnyStreamEqualsTheWhole, ()) {
  constexpr std::string_view kPieces[] = {"<think>",
                                          "</think>",
                                          "<tool_call>",
                                          "</tool_call>",
                                          "<function=f>",
                                          "</function>",
                                          "<parameter=s>",
                                          "<parameter=a>",
                                          "</parameter>",
                                          "<|python_tag|>",
                                          "[TOOL_CALLS]",
                                          "f[ARGS]{",
                                          "<|tool_call|>",
                                          "<|/tool_call|>",
                                          "<|tool_call_start|>",
                                          "<|tool_call_end|>",
                                          "f(s=",
                                          ")",
                                          "[",
                                          "]",
                                          ",",
                                          "<response>",
                                          "</response>",
                                          R"({"name": "f", "parameters": {)",
                                          R"("s": ")",
                                          "\"",
                                          "}",
                                          "\n",
                                          " ",
                                          "<",
                                          "é",
                                          "\\"};
  constexpr Thinking kStarts[] = {Thinking::kNone, Thinking::kPossible, Thinking::kOpen};
  Dice dice;
  for (int round = 0; round < 20; ++round) {
    Format format = format_for(dice.one_of(kStyles));
    format.thinking = dice.one_of(kStarts);
    format.tags_answer = dice.below(2) == 0;
    const std::string text = dice.text_of(kPieces, 20);
    RC_LOG() << text << '\n';
    const bool same =
        Client(format).push_cut(text, [&] { return dice.below(5); }).end() == Client(format).push(text).end();
    RC_ASSERT(same);
  }
}

constexpr std::string_view kStrictToolList =
    R"("tools": [{"function": {"name": "g", "description": "", "strict": true}},
    {"function": {"name": "f", "description": "", "strict": true, "parameters": {
        "type": "object", "required": ["s", "i"], "additionalProperties": false, "properties": {
            "s": {"type": "string", "maxLength": 6}, "i": {"type": "integer", "minimum": 1, "maximum": 15},
            "e": {"$ref": "#/$defs/e"}, "a": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2}},
        "$defs": {"e": {"enum": ["7", "x\"y"]}}}}}])";

bool fits_its_tool(const std::string& name, const Json& arguments) {
  if (name == "g") return arguments.is_object() && arguments.empty();
  const auto is_boolean = [](const Json& value) { return value.is_boolean(); };
  const Json list = arguments.value("a", Json::array());
  const std::string choice = arguments.value("e", "7");
  const int number = arguments.at("i").get<int>();
  return arguments.at("s").is_string() && number >= 1 && number <= 15 &&
         (choice == "7" || choice == "x\"y") && list.is_array() && list.size() <= 2 &&
         std::all_of(list.begin(), list.end(), is_boolean);
}

// Prefers the tokens that lead out of free text. Empty if it finds no end.
std::optional<std::vector<TokenId>> walk(const Model& model, const reply::ChatPlan& plan, Dice& dice) {
  const std::string_view exits[] = {"</think>", "<think>", plan.format->call_open.text, "\n</parameter>",
                                    "\""};
  grammar::Matcher matcher(plan.grammar);
  std::vector<TokenId> ids, wanted;
  while (ids.size() < 1000) {
    const std::span<const uint64_t> mask = matcher.allowed_tokens();
    std::vector<TokenId> allowed;
    for (TokenId id = 0; static_cast<size_t>(id) < model.tokenizer().size(); ++id) {
      if ((mask[id / 64] >> (id % 64) & 1) != 0) allowed.push_back(id);
    }
    RC_ASSERT(matcher.may_end() || !allowed.empty());
    if (matcher.may_end() && (allowed.empty() || dice.below(8) == 0)) return ids;
    if (wanted.empty()) wanted = model.tokenizer().encode(dice.one_of(exits));
    if (!std::ranges::binary_search(allowed, wanted.front())) wanted = {dice.one_of(allowed)};
    ids.push_back(wanted.front());
    wanted.erase(wanted.begin());
    matcher.accept(ids.back());
  }
  return std::nullopt;
}

RC_GTEST_PROP(Properties, WalksOfTheGrammarParseIntoValidCalls, ()) {
  constexpr Tags kTags[] = {Tags::kSpelled, Tags::kAdded, Tags::kSpecial};
  constexpr std::string_view kPromptEnds[] = {"", kMentionsThinking, "<think>"};
  Dice dice;
  const CallStyle style = dice.one_of(kStyles);
  const std::string prompt_end(dice.one_of(kPromptEnds));
  const Model model(template_for(style) + prompt_end, dice.one_of(kTags), style);
  const bool required = dice.below(2) == 0, parallel = dice.below(2) == 0;
  const reply::ChatPlan plan =
      model.plan(fmt::format(R"({}, "tool_choice": "{}", "parallel_tool_calls": {})", kStrictToolList,
                             required ? "required" : "auto", parallel));
  for (int round = 0; round < 4; ++round) {
    const auto ids = walk(model, plan, dice);
    RC_PRE(ids.has_value());
    RC_LOG() << model.tokenizer().decode(*ids, true) << "\n\n";
    const Reply reply = model.parse(plan, *ids);
    RC_ASSERT(!required || (reply.content.empty() && !reply.calls.empty()));
    RC_ASSERT(parallel || reply.calls.size() <= 1U);
    for (const auto& [name, arguments] : reply.calls) {
      RC_ASSERT(fits_its_tool(name, parse_json(arguments, "the arguments")));
    }
  }
}

TEST(Planner, TakesASchemaInPlaceOfTheResponseFormat) {
  const Model model(kPlainTemplate);
  const Json schema = parse_json(R"({"type": "boolean"})", "the schema");
  const std::string format =
      R"("response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "null"}}})";
  EXPECT_TRUE(model.accepts(model.plan(format), "null"));
  EXPECT_FALSE(model.accepts(model.plan(format, &schema), "null"));
  EXPECT_TRUE(model.accepts(model.plan(format, &schema), "true"));
}

}  // namespace
}  // namespace triga::test
