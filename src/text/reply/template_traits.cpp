#include "text/reply/template_traits.h"

#include <algorithm>
#include <string>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/reply/tag_finder.h"

namespace triga::reply {
namespace {

constexpr std::string_view kTools = R"([{"type": "function", "function": {
    "name": "probe", "description": "ProbeDescription", "parameters": {"type": "object",
    "properties": {"key": {"type": "string", "description": "A key."}}, "required": ["key"]}}}])";
constexpr std::string_view kQuestion = R"({"role": "user", "content": "ProbeQuestion"})";

// The ids are like ours, which some templates refuse.
std::string exchange_of(int calls) {
  std::string made, results;
  for (int i = 1; i <= calls; ++i) {
    made += fmt::format(R"({}{{"id": "call_0123456789abcdef0123456{}", "type": "function",
        "function": {{"name": "probe", "arguments": {{"key": "ProbeValue{}"}}}}}})",
                        i > 1 ? "," : "", i, i);
    results += fmt::format(
        R"(, {{"role": "tool", "tool_call_id": "call_0123456789abcdef0123456{0}", "name": "probe", "content": "ProbeResult{0}"}})",
        i);
  }
  return fmt::format(R"({}, {{"role": "assistant", "content": "", "tool_calls": [{}]}}{})", kQuestion, made,
                     results);
}

// The prompt without its white space, or nothing if the template refuses.
std::string compact_prompt(const ChatTemplate& chat_template, std::string_view messages,
                           std::string_view tools) {
  const Json request =
      parse_json(fmt::format(R"({{"messages": [{}], "tools": {}}})", messages, tools), "a sample");
  try {
    std::string text = chat_template.render(request).text;
    std::erase_if(text, is_space);
    return text;
  } catch (const Error&) {
    return {};  // a real request that it refuses gets the reason
  }
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool shows_exchange(std::string_view prompt, int calls) {
  return has(prompt, "ProbeValue1") && has(prompt, fmt::format("ProbeValue{}", calls)) &&
         has(prompt, fmt::format("ProbeResult{}", calls));
}

// `asking` ends where the model would begin, and `called` goes on with a call.
std::optional<CallStyle> find_style(std::string_view asking, std::string_view called) {
  if (has(called, "<tool_call><function=probe><parameter=key>ProbeValue1")) return CallStyle::kQwenXml;
  if (has(called, R"(<tool_call>{"name":"probe","arguments":)")) return CallStyle::kHermes;
  if (const size_t at = called.find(R"({"name":"probe","parameters":{"key":"ProbeValue1"}})");
      at != std::string_view::npos) {
    // Anything else before the object would be a tag that we do not know.
    const std::string_view before = called.substr(0, at);
    const std::string_view turn_start = asking.substr(asking.size() - std::min<size_t>(asking.size(), 8));
    if (before.ends_with(kPythonTag) || before.ends_with(turn_start)) return CallStyle::kLlama;
  }
  // Some templates teach a style, and leave it to the client to write earlier calls into the content.
  if (!has(called, "ProbeValue1") && has(asking, R"(<tool_call>{"name":)")) return CallStyle::kHermes;
  return std::nullopt;
}

}  // namespace

TemplateTraits find_traits(const ChatTemplate& chat_template) {
  TemplateTraits traits;
  const auto prompt = [&](std::string_view messages, std::string_view tools) {
    return compact_prompt(chat_template, messages, tools);
  };
  traits.needs_tools = prompt(kQuestion, "null").empty() && !prompt(kQuestion, "[]").empty();
  const std::string_view no_tools = traits.needs_tools ? "[]" : "null";
  const auto shows_role = [&](std::string_view role) {
    const std::string messages =
        fmt::format(R"({{"role": "{}", "content": "ProbeRules"}}, {})", role, kQuestion);
    return has(prompt(messages, no_tools), "ProbeRules");
  };
  traits.shows_system = shows_role("system");
  // A template that prints any role shows this one too, to a model that has never seen it.
  traits.knows_developer = shows_role("developer") &&
                           (chat_template.mentions("'developer'") || chat_template.mentions("\"developer\""));
  traits.shows_calls_without_tools = shows_exchange(prompt(exchange_of(1), no_tools), 1);

  const std::string_view tools = chat_template.reads_tools() ? kTools : no_tools;
  const std::string asking = prompt(kQuestion, tools), called = prompt(exchange_of(1), tools);
  traits.shows_tools = has(asking, "ProbeDescription") || has(asking, "probe");
  traits.shows_calls_with_tools = shows_exchange(called, 1);
  traits.shows_parallel_calls = shows_exchange(prompt(exchange_of(2), tools), 2);
  if (traits.shows_tools) traits.style = find_style(asking, called);
  return traits;
}

}  // namespace triga::reply
