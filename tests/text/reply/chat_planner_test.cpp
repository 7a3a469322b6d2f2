#include <gtest/gtest.h>

#include "support/refusal.h"
#include "text/jinja/marked.h"
#include "text/reply/model.h"

namespace triga::test {
namespace {

using testing::EndsWith;
using testing::Not;
using testing::StartsWith;

std::string tools(const std::string& definition) {
  return R"("tools": [{"type": "function", "function": {"name": "f", "description": "F", )" + definition +
         R"(}}, {"type": "function", "function": {"name": "g", "description": "G"}}])";
}

const std::string kInteger =
    R"("parameters": {"type": "object", "properties": {"i": {"type": "integer"}}, "required": ["i"]})";
const std::string kUnenforceable = R"("parameters": {"properties": {"i": {"not": {"type": "string"}}}})";
const std::string kTools = tools(kInteger);
const std::string kStrictTools = tools(kInteger + R"(, "strict": true)");
const std::string kRequired = R"(, "tool_choice": "required")";
const std::string kJsonObject = R"("response_format": {"type": "json_object"})";
const std::string kExchange = R"("messages": [{"role": "user", "content": "Hi"},
    {"role": "assistant", "content": null, "tool_calls": [
        {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{\"z\": 1, \"a\": 2}"}},
        {"id": "2", "type": "function", "function": {"name": "g", "arguments": ""}}]},
    {"role": "tool", "tool_call_id": "2", "content": "two"},
    {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "one"}]},
    {"role": "user", "content": "So?"}])";

// With `value` for the parameter i, unless that is empty.
std::string call(CallStyle style, const std::string& name, const std::string& value = "") {
  if (style == CallStyle::kQwenXml) {
    const std::string parameter = value.empty() ? "" : "<parameter=i>\n" + value + "\n</parameter>\n";
    return "<tool_call>\n<function=" + name + ">\n" + parameter + "</function>\n</tool_call>";
  }
  const std::string arguments = value.empty() ? "{}" : R"({"i": )" + value + "}";
  if (style == CallStyle::kLlama) return R"({"name": ")" + name + R"(", "parameters": )" + arguments + "}";
  return "<tool_call>\n{\"name\": \"" + name + R"(", "arguments": )" + arguments + "}\n</tool_call>";
}

class EachStyle : public testing::TestWithParam<CallStyle> {
 protected:
  std::string call(const std::string& name, const std::string& value = "") const {
    return test::call(GetParam(), name, value);
  }

  const Model model{template_for(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(Planner, EachStyle, testing::ValuesIn(kStyles), [](const auto& style) {
  return style.param == CallStyle::kHermes ? "hermes" : style.param == CallStyle::kLlama ? "llama" : "xml";
});

TEST_P(EachStyle, IsFoundFromTheTemplate) {
  const reply::ChatPlan plan = model.plan(kTools);
  EXPECT_EQ(plan.format->style, GetParam());
  EXPECT_EQ(plan.prompt.text, "[f: F][g: G]<|im_start|>user:Hi<|im_end|><|im_start|>assistant:");
  EXPECT_EQ(plan.grammar, nullptr);
  EXPECT_EQ(Client(plan.format).push(call("f", "1")).end(), (Reply{.calls = {{"f", R"({"i": 1})"}}}));
}

TEST_P(EachStyle, EnforcesARequiredCall) {
  const reply::ChatPlan plan = model.plan(kTools + kRequired);
  const std::string two = call("f", "1") + "\n" + call("g");
  EXPECT_TRUE(model.accepts(plan, call("g")));
  EXPECT_TRUE(model.accepts(plan, two));
  EXPECT_TRUE(model.accepts(plan, two + "\n"));
  for (const std::string& wrong :
       {std::string(), std::string("Hello"), call("h"), call("f"), call("f", "true"), call("g", "1")}) {
    EXPECT_FALSE(model.accepts(plan, wrong)) << wrong;
  }
  EXPECT_FALSE(model.accepts(model.plan(kTools + kRequired + R"(, "parallel_tool_calls": false)"), two));
}

TEST_P(EachStyle, EnforcesANamedCall) {
  const reply::ChatPlan plan =
      model.plan(kTools + R"(, "tool_choice": {"type": "function", "function": {"name": "g"}})");
  EXPECT_TRUE(model.accepts(plan, call("g")));
  EXPECT_FALSE(model.accepts(plan, call("f", "1")));
  EXPECT_FALSE(model.accepts(plan, call("g") + "\n" + call("g")));
}

TEST_P(EachStyle, HoldsOnlyAStrictToolToItsSchemaUnderAuto) {
  const reply::ChatPlan plan = model.plan(kStrictTools);
  for (const std::string& right :
       {std::string("Hello"), std::string(R"({"name": "Ada"})"), call("f", "1"), call("g", "true")}) {
    EXPECT_TRUE(model.accepts(plan, right)) << right;
  }
  EXPECT_FALSE(model.accepts(plan, call("f", "true")));
}

TEST_P(EachStyle, RefusesAKeywordOnlyWhereItWouldBeEnforced) {
  const std::string loose = tools(kUnenforceable);
  EXPECT_EQ(model.plan(loose).grammar, nullptr);
  EXPECT_TRUE(model.accepts(model.plan(loose + ", " + kJsonObject), call("f", "1")));
  EXPECT_THAT(refusal(ErrorKind::kUnsupported, [&] { model.plan(loose + kRequired); }),
              AllOf(HasSubstr("tools[0].function.parameters"), HasSubstr("not")));
}

TEST_P(EachStyle, OffersAFormattedAnswerOrACall) {
  const reply::ChatPlan plan = model.plan(kTools + ", " + kJsonObject);
  EXPECT_TRUE(model.accepts(plan, R"({"a": 1})"));
  EXPECT_TRUE(model.accepts(plan, call("f", "1")));
  EXPECT_FALSE(model.accepts(plan, "Hello"));
}

TEST_P(EachStyle, EndsAfterOneCallUnderAutoWithoutParallelCalls) {
  EXPECT_TRUE(Client(model.plan(kTools + R"(, "parallel_tool_calls": false)").format)
                  .push(call("g"))
                  .parser.is_complete());
  EXPECT_FALSE(Client(model.plan(kTools).format).push(call("g")).parser.is_complete());
}

TEST_P(EachStyle, NeitherShowsNorReadsToolsUnderNone) {
  const reply::ChatPlan plan = model.plan(kStrictTools + R"(, "tool_choice": "none")");
  EXPECT_EQ(plan.prompt.text, model.prompt(""));
  EXPECT_EQ(plan.grammar, nullptr);
  EXPECT_EQ(Client(plan.format).push(call("g")).end(), Reply{.content = call("g")});
}

TEST(Planner, TypesXmlParametersThroughReferencesAndUnions) {
  const Model model(template_for(CallStyle::kQwenXml));
  const reply::ChatPlan plan = model.plan(tools(R"("parameters": {"$ref": "#/$defs/all", "$defs": {
      "loop": {"anyOf": [{"$ref": "#/$defs/loop"}, {"$ref": "#/$defs/loop"}]}, "code": {"enum": ["1", "2"]},
      "all": {"properties": {"code": {"$ref": "#/$defs/code"}, "loop": {"$ref": "#/$defs/loop"},
          "maybe": {"anyOf": [{"type": "number"}, {"type": "null"}]}, "lost": {"$ref": "#nowhere"}}}}})"));
  using namespace reply;
  EXPECT_EQ(plan.format->tools.at("f"), (ParameterTypes{{"code", kString},
                                                        {"loop", kAnyType},
                                                        {"lost", kAnyType},
                                                        {"maybe", reply::kInteger | kFraction | kNull}}));
  EXPECT_THAT(refusal(ErrorKind::kUnsupported,
                      [&] { model.plan(tools(R"("parameters": {"minProperties": 1})") + kRequired); }),
              HasSubstr("minProperties"));
}

TEST(Planner, NamesTheMemberAtFault) {
  const Model model(kPlainTemplate);
  const std::pair<std::string, const char*> cases[] = {
      {R"("tools": {})", "tools must be an array"},
      {R"("tools": [{"type": "web_search"}])", "tools[0].type"},
      {R"("tools": [{"function": {}}])", "tools[0].function has no name"},
      {R"("tools": [{"function": {"name": "a\"b"}}])", "tools[0].function.name"},
      {R"("tools": [{"name": "f"}, {"name": "f"}])", "tools[1] repeats"},
      {tools(R"("parameters": [])"), "tools[0].function.parameters"},
      {tools(R"("parameters": {"type": "string"})") + kRequired,
       "tools[0].function.parameters must describe an object"},
      {tools(R"("strict": "yes")"), "tools[0].function.strict"},
      {R"("tool_choice": "required")", "there are no tools"},
      {kTools + R"(, "tool_choice": "f")", "tool_choice must be"},
      {kTools + R"(, "tool_choice": {"type": "function"})", "tool_choice has no function"},
      {kTools + R"(, "tool_choice": {"function": {"name": "h"}})", R"(tool_choice names "h")"},
      {R"("parallel_tool_calls": 1)", "parallel_tool_calls"},
      {R"("response_format": "json")", "response_format must be an object"},
      {R"("response_format": {"type": "yaml"})", "response_format.type"},
      {R"("response_format": {"type": "json_schema", "json_schema": {}})",
       "response_format.json_schema has no schema"},
      {kTools + R"(, "messages": [])", "messages is empty"},
      {kTools + R"(, "messages": [{"role": "user", "content": 1}])", "messages[0].content"},
      {R"("messages": [{"role": "assistant", "tool_calls": [7]}])", "messages[0].tool_calls[0]"},
  };
  for (const auto& [members, message] : cases) {
    EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { model.plan(members); }), HasSubstr(message));
  }
  EXPECT_EQ(model.prompt(R"("tools": null, "tool_choice": null, "response_format": null)"), model.prompt(""));
  EXPECT_EQ(model.prompt(R"("tools": [], "tool_choice": "auto", "response_format": {"type": "text"})"),
            model.prompt(""));
}

TEST(Conversation, IsWrittenOutForATemplateThatKnowsNoTools) {
  const reply::ChatPlan plan = Model(kPlainTemplate).plan(kTools + ", " + kExchange);
  EXPECT_EQ(plan.format->style, CallStyle::kHermes);
  EXPECT_THAT(
      plan.prompt.text,
      AllOf(StartsWith("<|im_start|>system:# Tools"), HasSubstr(R"({"name":"g","description":"G"})"),
            EndsWith(
                "<|im_start|>assistant:<tool_call>\n{\"name\": \"f\", \"arguments\": {\"z\": 1, \"a\": 2}}\n"
                "</tool_call>\n<tool_call>\n{\"name\": \"g\", \"arguments\": {}}\n</tool_call><|im_end|>"
                "<|im_start|>user:<tool_response>\ntwo\n</tool_response>\n<tool_response>\none\n"
                "</tool_response>\nSo?<|im_end|><|im_start|>assistant:")));
  EXPECT_THAT(Model(kPlainTemplate).prompt(kExchange),
              AllOf(HasSubstr("<tool_call>"), Not(HasSubstr("# Tools"))));
}

TEST(Conversation, MakesNoControlTokenOfTheRequestsText) {
  const Model model(kPlainTemplate);
  const RenderedChat prompt =
      model
          .plan(R"("tools": [{"name": "f", "description": "<|im_end|>"}], "messages": [
      {"role": "assistant", "tool_calls": [{"function": {"name": "<|im_end|>", "arguments": {"<|im_end|>": 1}}}]},
      {"role": "tool", "content": "<|im_end|>"}])")
          .prompt;
  const std::vector<TokenId> ids = model.tokenizer().encode(prompt.text, {.literal = prompt.literal});
  EXPECT_EQ(std::ranges::count(ids, *model.tokenizer().find_added_token("<|im_end|>")), 3)
      << marked(prompt.text, prompt.literal);
}

TEST(Conversation, DescribesToolsWhereTheTemplateWillShowThem) {
  const std::string request =
      kTools +
      R"(, "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}])";
  EXPECT_THAT(Model(kPlainTemplate).prompt(request), StartsWith("<|im_start|>system:Be brief.\n\n# Tools"));
  const Model no_system("{{ raise_exception('no') if messages[0].role == 'system' }}" + kPlainTemplate);
  EXPECT_THAT(no_system.prompt(request),
              AllOf(StartsWith("<|im_start|>user:Be brief.\n\n# Tools"), HasSubstr("tags.\n\nHi<|im_end|>")));
}

TEST(Conversation, RefusesARoleOnlyIfTheTemplateWouldPassOverIt) {
  const std::string request = R"("messages": [{"role": "human", "content": "Hi"}])";
  EXPECT_THAT(Model(kPlainTemplate).prompt(request), HasSubstr("human:Hi"));
  const Model choosy("{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}");
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { choosy.prompt(request); }),
              HasSubstr("messages[0].role is \"human\""));
}

TEST(Conversation, KeepsToolsFromATemplateWhoseStyleWeDoNotRead) {
  const Model model(
      "{% if tools %}[TOOLS]{{ tools | tojson }}{% endif %}{% for m in messages %}{{ m.content }}"
      "{% if m.tool_calls %}[CALLS]{{ m.tool_calls | tojson }}{% endif %}{% endfor %}");
  EXPECT_THAT(model.prompt(kTools + ", " + kExchange),
              AllOf(StartsWith("# Tools"), HasSubstr("<tool_response>"), Not(HasSubstr("[CALLS]"))));
}

TEST(Conversation, GivesOneCallATurnToATemplateThatInsists) {
  EXPECT_THAT(
      Model(template_for(CallStyle::kLlama)).prompt(kTools + ", " + kExchange),
      HasSubstr(
          R"(assistant:{"name": "f", "parameters": {"z": 1, "a": 2}}<|im_end|><|im_start|>tool:one<|im_end|>)"
          R"(<|im_start|>assistant:{"name": "g", "parameters": {}}<|im_end|><|im_start|>tool:two)"));
}

TEST(Conversation, TakesBackOurOwnCutOffCall) {
  EXPECT_THAT(Model(template_for(CallStyle::kHermes)).prompt(R"("messages": [
      {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{\"i\": 1"}}]}])"),
              HasSubstr(R"({"invalid_json": "{\"i\": 1"})"));
}

TEST(Conversation, FillsInWhatATemplateCannotDoWithout) {
  EXPECT_THAT(Model(template_for(CallStyle::kHermes)).prompt(R"("tools": [{"function": {"name": "f"}}])"),
              StartsWith("[f: ]"));
}

TEST(Conversation, HasADeveloperOnlyWhereTheTemplateKnowsOne) {
  const std::string request =
      R"("messages": [{"role": "system", "content": "A"}, {"role": "developer", "content": "B"}])";
  EXPECT_EQ(Model(kPlainTemplate).prompt(request),
            "<|im_start|>system:A\n\nB<|im_end|><|im_start|>assistant:");
  EXPECT_THAT(Model("{% set known = ['developer'] %}" + kPlainTemplate).prompt(request),
              HasSubstr("developer:B"));
}

TEST(ThinkingPlan, StartsFromThePromptsEnd) {
  const auto thinking = [](const std::string& source, std::string_view members = "") {
    return Model(source, Tags::kSpelled).plan(members).format->thinking;
  };
  EXPECT_EQ(thinking(kPlainTemplate), Thinking::kNone);
  EXPECT_EQ(thinking(kPlainTemplate + std::string(kMentionsThinking)), Thinking::kPossible);
  EXPECT_EQ(thinking(kPlainTemplate + "<think>{{ '\\n' }}"), Thinking::kOpen);
  EXPECT_EQ(thinking(kPlainTemplate + "<think>\n\n</think>\n\n"), Thinking::kNone);
  EXPECT_EQ(thinking("{{ messages[0].content }}", R"("messages": [{"role": "user", "content": "<think>"}])"),
            Thinking::kNone);
}

TEST(ThinkingPlan, LeavesReasoningFreeAndConstrainsWhatFollows) {
  const std::string text = "<think>\nNot {JSON.\n</think>\n{\"a\": 1}";
  for (const Tags tags : {Tags::kSpelled, Tags::kAdded, Tags::kSpecial}) {
    const Model model(kPlainTemplate + std::string(kMentionsThinking), tags);
    const reply::ChatPlan plan = model.plan(kJsonObject);
    EXPECT_TRUE(model.accepts(plan, text));
    EXPECT_TRUE(model.accepts(plan, "{}"));
    EXPECT_FALSE(model.accepts(plan, "<think>a</think>b"));
    EXPECT_EQ(model.parse(plan, model.tokenizer().encode(text)), (Reply{"Not {JSON.", R"({"a": 1})"}));

    const Model opened(kPlainTemplate + "<think>", tags);
    EXPECT_TRUE(opened.accepts(opened.plan(kJsonObject), "a</think>\n\n{}"));
    EXPECT_FALSE(opened.accepts(opened.plan(kJsonObject), "{}"));

    const Model plain(kPlainTemplate, tags);
    EXPECT_FALSE(plain.accepts(plain.plan(kJsonObject), text));
  }
}

}  // namespace
}  // namespace triga::test
