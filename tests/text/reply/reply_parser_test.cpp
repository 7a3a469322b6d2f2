#include <gtest/gtest.h>

#include "support/new_count.h"
#include "text/reply/reply.h"

namespace triga::test {
namespace {

const Format kHermes = format_for(CallStyle::kHermes);
const Format kXml = format_for(CallStyle::kQwenXml);
const Format kLlama = format_for(CallStyle::kLlama);
const Format kMayThink = format_for(CallStyle::kHermes, Thinking::kPossible);
const Format kThinking = format_for(CallStyle::kHermes, Thinking::kOpen);

const std::string kCall = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"i\": 1}}\n</tool_call>";
const std::string kOtherCall = R"(<tool_call>{"name": "g", "arguments": {}}</tool_call>)";
const std::pair<std::string, std::string> kF = {"f", R"({"i": 1})"}, kG = {"g", "{}"};

enum : TokenId { kThinkToken, kThoughtToken, kCallToken, kCalledToken };

Format with_tokens(Format format) {
  format.think_open.token = kThinkToken;
  format.think_close.token = kThoughtToken;
  format.call_open.token = kCallToken;
  format.call_close.token = kCalledToken;
  return format;
}

Reply parse(const Format& format, std::string_view text) {
  const Reply whole = Client(format).push(text).end();
  EXPECT_EQ(Client(format).push_cut(text, [] { return 1; }).end(), whole);
  return whole;
}

std::string only_arguments(const Reply& reply) {
  EXPECT_EQ(reply.content, "");
  EXPECT_EQ(reply.calls.size(), 1U);
  return reply.calls.empty() ? "" : reply.calls[0].second;
}

std::string hermes_arguments(const std::string& written) {
  return only_arguments(
      parse(kHermes, R"(<tool_call>{"name": "f", "arguments": )" + written + "\n</tool_call>"));
}

std::string xml_value(const std::string& name, const std::string& value) {
  const std::string arguments =
      only_arguments(parse(kXml, "<tool_call>\n<function=f>\n<parameter=" + name + ">\n" + value +
                                     "\n</parameter>\n</function>\n</tool_call>"));
  const size_t start = name.size() + 5;
  return arguments.substr(start, arguments.size() - start - 1);
}

TEST(Content, WithNoTagsComesThroughByteForByte) {
  for (const CallStyle style : kStyles) {
    for (const std::string& text : {std::string("  \n a <b> {c} <tool\n\n"), std::string(1000, ' '),
                                    std::string("<thin"), "é" + std::string(700, '\n') + "🦙 "}) {
      EXPECT_EQ(parse(format_for(style, Thinking::kPossible), text), Reply{.content = text});
    }
  }
}

TEST(Content, ThatOnlyLooksLikeACallStays) {
  const std::pair<const Format&, std::string> cases[] = {
      {kHermes, "Write <tool_call> first.\n"},
      {kHermes, R"(<tool_call>{"name": "unknown", "arguments": {}}</tool_call>)"},
      {kHermes, R"(<tool_call>{"name": "f", "arguments": [1]}</tool_call>)"},
      {kHermes, R"(<tool_call>{name: "f"}</tool_call>)"},
      {kHermes, R"({"name": "f", "arguments": {}})"},
      {kXml, "<tool_call>\n<function=unknown>\n</function>\n</tool_call>"},
      {kXml, "<tool_call> is a tag, as is <function=\nname>"},
      {kLlama, R"({"name": "Ada", "parameters": {}})"},
      {kLlama, R"( {"name": "f", "age": 3})"},
      {kLlama, R"({"name": "f"})"},
      {kLlama, R"(Write {"name": "f", "parameters": {}})"},
      {kLlama, R"(<{"name": "f", "parameters": {}})"},
  };
  for (const auto& [format, text] : cases) EXPECT_EQ(parse(format, text), Reply{.content = text});
  EXPECT_EQ(parse(Format{}, kCall), Reply{.content = kCall});
}

TEST(Content, AndReasoningAllocateNothing) {
  for (const CallStyle style : kStyles) {
    reply::ReplyParser parser(std::make_shared<const Format>(format_for(style, Thinking::kPossible)));
    const size_t before = calls_to_new();
    ASSERT_GT(before, 0U);
    for (const char* tag : {"<think>", "</think>"}) {
      parser.push({}, tag, false);
      for (int i = 0; i < 300; ++i) parser.push({}, " a < b, <tool ", false);
      for (int i = 0; i < 300; ++i) parser.push({}, "\n   ", false);
    }
    parser.push({}, "", true);
    EXPECT_EQ(calls_to_new(), before);
  }
}

TEST(Calls, DropTheSpaceAroundThemAndHaveTheirOwnIds) {
  Client client(kHermes);
  EXPECT_EQ(client.push("Let me see.\n\n" + kCall + "\n" + kOtherCall + "\n").end(),
            (Reply{.content = "Let me see.", .calls = {kF, kG}}));
  EXPECT_NE(client.ids[0], client.ids[1]);
  EXPECT_NE(client.ids[0], Client(kHermes).push(kCall).ids.at(0));
  EXPECT_EQ(parse(kHermes, "One " + kCall + " two").content, "One\ntwo");
}

TEST(Calls, StreamTheirArguments) {
  const std::pair<const Format&, const char*> cases[] = {
      {kHermes, R"(<tool_call>{"name": "f", "arguments": {"s": "so fa)"},
      {kLlama, R"({"name": "f", "parameters": {"s": "so fa)"},
      {kXml, "<tool_call><function=f><parameter=s>\nso fa"}};
  for (const auto& [format, text] : cases) {
    EXPECT_EQ(only_arguments(Client(format).push(text).reply), R"({"s": "so fa)");
  }
}

TEST(Calls, AreFoundWhenTheirTagsAreSpecialTokens) {
  EXPECT_EQ(
      Client(with_tokens(kHermes)).push("", kCallToken).push(R"({"name": "g"})").push("", kCalledToken).end(),
      Reply{.calls = {kG}});
  EXPECT_EQ(Client(with_tokens(kLlama))
                .push("Wait.")
                .push("", kCallToken)
                .push(R"({"name": "g", "parameters": {}})")
                .end(),
            (Reply{.content = "Wait.", .calls = {kG}}));
  EXPECT_EQ(Client(with_tokens(kLlama)).push("", kCallToken).push("print(1)").end(),
            Reply{.content = "print(1)"});
}

TEST(Calls, EndTheReplyWhenOnlyOneIsAllowed) {
  Format format = kHermes;
  format.one_call = true;
  Client client(format);
  EXPECT_FALSE(client.push(kCall.substr(0, 42)).parser.is_complete());
  EXPECT_TRUE(client.push(kCall.substr(42) + kOtherCall).parser.is_complete());
  EXPECT_EQ(client.end(), Reply{.calls = {kF}});
}

TEST(Calls, AreNotSoughtInsideAJsonAnswer) {
  Format format = kXml;
  format.calls_follow_content = false;
  const std::string answer = R"({"how": "<tool_call><function=g></function></tool_call>"})";
  EXPECT_EQ(parse(format, answer), Reply{.content = answer});
}

TEST(Calls, LoseNothingAtACutOff) {
  const auto cut = [](const Format& format, std::string_view text) {
    return Client(format).push(text).cut_off();
  };
  EXPECT_EQ(cut(kHermes, "See\n<tool_call>\n{\"name\": \"f"),
            Reply{.content = "See\n<tool_call>\n{\"name\": \"f"});
  EXPECT_EQ(only_arguments(cut(kHermes, R"(<tool_call>{"name": "f", "arguments": {"i": 12)")), R"({"i": 12)");
  EXPECT_EQ(only_arguments(cut(kXml, "<tool_call><function=f><parameter=a>[1,\n</par")),
            R"({"a": "[1,\n</par)");
  EXPECT_EQ(cut(kHermes, kCall.substr(0, kCall.size() - 4)), Reply{.calls = {kF}});
  EXPECT_EQ(cut(kThinking, "Hm </thi"), Reply{.reasoning = "Hm </thi"});
}

TEST(JsonCalls, MayHaveTheirMembersInAnyOrderAndForm) {
  for (const char* object :
       {R"({"arguments": {"i": 1}, "name": "f"})", R"({"name": "f", "arguments": "{\"i\": 1}"})",
        R"({"type": "function", "name": "f", "parameters": {"i": 1}, "id": 7})",
        R"({'name': 'f', 'arguments': {'i': 1}}})", R"({"name": "f", "arguments": {"i": 1})"}) {
    EXPECT_EQ(parse(kHermes, std::string("<tool_call>") + object + "</tool_call>"), Reply{.calls = {kF}});
    EXPECT_EQ(parse(kLlama, object), Reply{.calls = {kF}});
  }
  EXPECT_EQ(hermes_arguments("null}"), "{}");
  EXPECT_EQ(parse(kLlama,
                  R"(<|python_tag|>{"name": "f", "parameters": {"i": 1}}; {"name": "g", "parameters": {}})"),
            (Reply{.calls = {kF, kG}}));
}

TEST(JsonCalls, AreMendedWhereThereIsOneReading) {
  EXPECT_EQ(hermes_arguments("{\"s\": \"a\nb\x01\"}}"), R"({"s": "a\nb\u0001"})");
  EXPECT_EQ(hermes_arguments(R"({"s": "\d\'\u12 \\"}})"), R"({"s": "\\d'\\u12 \\"})");
  EXPECT_EQ(hermes_arguments(R"({"s": "\ud83e\udd99 \ud83e \udd99"}})"),
            R"({"s": "\ud83e\udd99 \ufffd \ufffd"})");
  EXPECT_EQ(hermes_arguments(R"({'a': [True, None, 'x"', -1.5e3, ], }})"),
            R"({"a": [true, null, "x\"", -1.5e3]})");
  EXPECT_EQ(hermes_arguments(R"({"o": {"a": [1])"), "{\"o\": {\"a\": [1]\n}}");
  EXPECT_EQ(only_arguments(parse(kLlama, R"({"name": "f", "parameters": {"i": 1)")), kF.second);
  EXPECT_EQ(hermes_arguments(R"({"s": "</tool_call>"}})"), R"({"s": "</tool_call>"})");
}

TEST(JsonCalls, ThatArePastMendingPassAsTheyAre) {
  for (const char* written : {R"({"i": 1 < 2}})", R"({"s": "say "hi" now"}})", R"({"i": 01}})"}) {
    EXPECT_EQ(hermes_arguments(written), written);
  }
}

TEST(XmlCalls, TypeTheirValuesByTheSchema) {
  EXPECT_EQ(xml_value("s", "12"), R"("12")");
  EXPECT_EQ(xml_value("s", ""), R"("")");
  EXPECT_EQ(xml_value("s", "\n  \"a\" </parameter> b\n"), R"("\n  \"a\" </parameter> b\n")");
  EXPECT_EQ(xml_value("i", " 12 "), "12");
  EXPECT_EQ(xml_value("i", "a dozen"), R"("a dozen")");
  EXPECT_EQ(xml_value("b", "True"), "true");
  EXPECT_EQ(xml_value("a", "[1, 'x']"), R"([1, "x"])");
  EXPECT_EQ(xml_value("maybe", "None"), "null");
  EXPECT_EQ(xml_value("maybe", "12"), R"("12")");
  EXPECT_EQ(xml_value("maybe", "null and void, as they say"), R"("null and void, as they say")");
  EXPECT_EQ(xml_value("unlisted", "{}"), "{}");
  EXPECT_EQ(xml_value("unlisted", "[1"), R"("[1")");
}

TEST(XmlCalls, MayLeaveTagsOut) {
  for (const char* text : {"<function=f>\n<parameter=i>\n1\n</parameter>\n</function>\n</tool_call>",
                           "<tool_call><function=f><parameter=i>1</parameter></tool_call>",
                           "<tool_call><function=f><parameter=i>\n1\n</function>\n</tool_call>",
                           "<tool_call><function=f><parameter=i>\n1\n</parameter>\n"}) {
    EXPECT_EQ(parse(kXml, text), Reply{.calls = {kF}});
  }
  EXPECT_EQ(parse(kXml, "<tool_call>\n<function=g>\n</function>\n</tool_call>"), Reply{.calls = {kG}});
}

TEST(Reasoning, StartsWhereThePromptLeftOff) {
  const Reply expected{.reasoning = "One.\n\nTwo.", .content = "Three. "};
  EXPECT_EQ(parse(kMayThink, "\n<think>\nOne.\n\nTwo.\n</think>\n\nThree. "), expected);
  EXPECT_EQ(parse(kThinking, "One.\n\nTwo.\n</think>\n\nThree. "), expected);
  EXPECT_EQ(parse(kHermes, "<think>a</think>"), Reply{.content = "<think>a</think>"});
  EXPECT_EQ(Client(with_tokens(kThinking))
                .push("<think>", kThinkToken)
                .push("a")
                .push("", kThoughtToken)
                .push("b")
                .end(),
            (Reply{"a", "b"}));
}

TEST(Reasoning, TagsThatAreMerelyMentionedStayText) {
  EXPECT_EQ(parse(kMayThink, "Use <think> and </think>."), Reply{.content = "Use <think> and </think>."});
  const Format format = with_tokens(kMayThink);
  EXPECT_EQ(parse(format, "<think>a</think>"), Reply{.content = "<think>a</think>"});
  EXPECT_EQ(Client(format).push("Use ").push("<think>", kThinkToken).end(), Reply{.content = "Use <think>"});
  Client client(format);
  client.push("<think>", kThinkToken).push("Is </think> it?").push("</think>", kThoughtToken).push("Yes: ");
  EXPECT_EQ(client.push("</think>", kThoughtToken).end(), (Reply{"Is </think> it?", "Yes: </think>"}));
}

TEST(Reasoning, MayEndInACallThatIsMeant) {
  for (const char* rest : {"", "\n</think>\n"}) {
    EXPECT_EQ(parse(kThinking, "Ask.\n" + kCall + kOtherCall + rest), (Reply{"Ask.", "", {kF, kG}}));
  }
  EXPECT_EQ(parse(kThinking, kCall + "</think>One moment."), (Reply{"", "One moment.", {kF}}));
}

TEST(Reasoning, KeepsACallThatIsOnlyADraft) {
  const std::string thought = "Perhaps " + kCall + "\nBut no.";
  EXPECT_EQ(parse(kThinking, thought + "</think>Hello"), (Reply{thought, "Hello"}));
  EXPECT_EQ(parse(kThinking, "So " + kCall + "\n</think>\n" + kCall), (Reply{"So " + kCall, "", {kF}}));
  EXPECT_EQ(parse(kThinking, "A <tool_call> next: " + kCall), (Reply{"A <tool_call> next:", "", {kF}}));
  EXPECT_EQ(Client(kThinking).push(kCall.substr(0, 45)).cut_off(), Reply{kCall.substr(0, 45)});

  Format constrained = kThinking;
  constrained.constrained = true;
  EXPECT_EQ(parse(constrained, kCall + "</think>{}"), (Reply{kCall, "{}"}));
}

}  // namespace
}  // namespace triga::test
