// The styles of Mistral, Granite 3, Phi-4-mini and LFM2.
#include <gtest/gtest.h>

#include "text/reply/reply.h"

namespace triga::test {
namespace {

const Format kMistral = format_for(CallStyle::kMistral);
const Format kMistralList = format_for(CallStyle::kMistralList);
const Format kGranite = format_for(CallStyle::kGranite);
const Format kPhi = format_for(CallStyle::kPhi);
const Format kPythonic = format_for(CallStyle::kPythonic);

const std::string kList = R"([{"name": "f", "arguments": {"i": 1}}, {"arguments": {}, "name": "g"}])";
const std::pair<std::string, std::string> kCallOfF = {"f", R"({"i": 1})"}, kCallOfG = {"g", "{}"};

Reply parse_listed(const Format& format, std::string_view text) {
  const Reply whole = Client(format).push(text).end();
  EXPECT_EQ(Client(format).push_cut(text, [] { return 1; }).end(), whole);
  return whole;
}

std::string python_arguments(const std::string& written) {
  const Reply reply = parse_listed(kPythonic, "<|tool_call_start|>[f(" + written + ")]<|tool_call_end|>");
  EXPECT_EQ(reply.content, "");
  return reply.calls.size() == 1 ? reply.calls[0].second : "not one call";
}

TEST(ListedCalls, AreReadInEachFormThatModelsWrite) {
  const std::pair<const Format&, std::string> cases[] = {
      {kMistral, R"([TOOL_CALLS]f[ARGS]{"i": 1}[TOOL_CALLS]g[ARGS]{})"},
      {kMistral, R"([TOOL_CALLS]f[CALL_ID]a1b2c3d4e[ARGS] {"i": 1} [TOOL_CALLS] g{})"},
      {kMistral, "[TOOL_CALLS]" + kList},
      {kMistralList,
       R"([TOOL_CALLS] [{"name": "f", "arguments": {"i": 1}, "id": "a1b2c3d4e"}, {"name": "g"}])"},
      {kMistralList, R"([TOOL_CALLS][{"name": "f", "arguments": {"i": 1}}[TOOL_CALLS]g[ARGS]{})"},
      {kMistralList, " " + kList},
      {kGranite, "<|tool_call|>" + kList + "\n"},
      {kGranite, "<tool_call>" + kList + "</tool_call>"},
      {kPhi, "<|tool_call|>" + kList + "<|/tool_call|>"},
      {kPhi, R"(<|tool_call|>{"name": "f", "arguments": {"i": 1}}<|/tool_call|><|tool_call|>[{"name": "g"})"},
      {kPythonic, "<|tool_call_start|>[f(i=1), g()]<|tool_call_end|>"},
      {kPythonic, "<|tool_call_start|>[\n  f( i = 1, ),\n  g( ),\n]\n<|tool_call_end|>"},
      {kPythonic, "<|tool_call_start|>f(i=1)<|tool_call_end|><|tool_call_start|>[g()<|tool_call_end|>"},
      {kPythonic, "<|tool_call_start|>" + kList + "<|tool_call_end|>"},
      {kPythonic, "[f(i=1), g()]"},
  };
  for (const auto& [format, text] : cases)
    EXPECT_EQ(parse_listed(format, text), (Reply{.calls = {kCallOfF, kCallOfG}})) << text;
}

TEST(ListedCalls, MayHaveContentOnBothSides) {
  EXPECT_EQ(parse_listed(kPythonic, "Well. <|tool_call_start|>[g()]<|tool_call_end|>[1] says so, g()."),
            (Reply{.content = "Well.\n[1] says so, g().", .calls = {kCallOfG}}));
  EXPECT_EQ(parse_listed(kMistral, "[TOOL_CALLS]g[ARGS]{} g{}"),
            (Reply{.content = "g{}", .calls = {kCallOfG}}));
  EXPECT_EQ(parse_listed(kPythonic, "<|tool_call_start|>[g(), h(i=1)]"),
            (Reply{.content = "h(i=1)]", .calls = {kCallOfG}}));
}

TEST(ListedCalls, LeaveAloneWhatOnlyLooksLikeThem) {
  const std::pair<const Format&, std::string> cases[] = {
      {kMistral, "[TOOL_CALLS]h[ARGS]{}"},
      {kMistral, "[TOOL_CALLS]fg[ARGS]{}"},
      {kMistral, "[TOOL_CALLS]f is {not} a call"},
      {kMistral, "[TOOL_CALLS]f[ARGS][1]"},
      {kMistralList, "[TOOL_CALLS] []"},
      {kMistralList, R"([{"name": "f"}])"},
      {kGranite, "Write " + kList},
      {kGranite, "[" + kList + "]"},
      {kPhi, "<|tool_call|> "},
      {kPythonic, "[f](a link)"},
      {kPythonic, "<[g()]"},
      {kPythonic, "g()"},
      {kPythonic, "<|tool_call_start|>[h()]<|tool_call_end|>"},
  };
  for (const auto& [format, text] : cases) EXPECT_EQ(parse_listed(format, text), Reply{.content = text});
}

TEST(ListedCalls, NeedTheirOwnTagUnderAGrammar) {
  Format format = kGranite;
  format.constrained = true;
  for (const std::string& text : {kList, "<tool_call>" + kList})
    EXPECT_EQ(parse_listed(format, text), Reply{.content = text});
}

TEST(ListedCalls, EndAfterTheFirstIfOnlyOneIsWanted) {
  Format format = kGranite;
  format.one_call = true;
  EXPECT_EQ(parse_listed(format, "<|tool_call|>" + kList), Reply{.calls = {kCallOfF}});
}

TEST(ListedCalls, StreamTheirArgumentsAndKeepThemWhenCutOff) {
  const std::pair<const Format&, const char*> cases[] = {
      {kMistral, R"([TOOL_CALLS]f[ARGS]{"s": "so fa)"},
      {kPhi, R"(<|tool_call|>[{"name": "f", "arguments": {"s": "so fa)"},
      {kPythonic, "<|tool_call_start|>[f(s='so fa"}};
  const Reply expected = {.calls = {{"f", R"({"s": "so fa)"}}};
  for (const auto& [format, text] : cases) {
    Client client(format);
    EXPECT_EQ(client.push(text).reply, expected);
    EXPECT_EQ(client.cut_off(), expected);
  }
  EXPECT_EQ(Client(kPythonic).push("[f(i=12").cut_off().calls.at(0).second, R"({"i": 12)");
  EXPECT_EQ(Client(kPythonic).push("[f(i=12").end().calls.at(0).second, R"({"i": 12})");
}

TEST(MistralCalls, AreFoundByTokensThatDecodeToNothing) {
  Format format = format_for(CallStyle::kMistral, Thinking::kPossible);
  format.think_open = {"[THINK]", 1};
  format.think_close = {"[/THINK]", 2};
  format.call_open.token = 3;
  format.call_id.token = 4;
  format.call_arguments.token = 5;
  Client client(format);
  client.push("", 1).push("Hm.").push("", 2).push("", 3).push("f").push("", 4).push("a1b2c3d4e").push("", 5);
  EXPECT_EQ(client.push(R"({"i": 1})").end(), (Reply{.reasoning = "Hm.", .calls = {kCallOfF}}));
}

TEST(PythonCalls, HaveTheirLiteralsTurnedIntoJson) {
  const std::pair<const char*, const char*> cases[] = {
      {"b=True, maybe=None, i=-1.5e3", R"({"b": true, "maybe": null, "i": -1.5e3})"},
      {R"x(s='a "b" \'c\')]\n')x", R"x({"s": "a \"b\" 'c')]\n"})x"},
      {R"(s='\xe9\x22\u00e9\U0001f999\Uffffffff\xz\d')", R"({"s": "é\"\u00e9🦙�\\xz\\d"})"},
      {"a=(1, [2, (3,)], ()), o={'k': False}", R"({"a": [1, [2, [3]], []], "o": {"k": false}})"},
      {"max-age=1,größe=2", R"({"max-age": 1, "größe": 2})"},
      {"s='<|tool_call_end|>'", R"({"s": "<|tool_call_end|>"})"},
  };
  for (const auto& [written, json] : cases) EXPECT_EQ(python_arguments(written), json);
}

TEST(PythonCalls, PassOnWhatIsNoLiteral) {
  const std::pair<const char*, const char*> cases[] = {
      {"i=1 + 2", R"({"i": 1 + 2)"},         {"'Oslo', i=1", "{'Oslo', i=1"}, {"i=1, 2", R"({"i": 1, 2)"},
      {"s=town.name", R"({"s": town.name)"}, {"s='it's'", R"({"s": "it"s')"}, {"a b=1", "{a b=1"},
  };
  for (const auto& [written, passed] : cases) EXPECT_EQ(python_arguments(written), passed);
}

}  // namespace
}  // namespace triga::test
