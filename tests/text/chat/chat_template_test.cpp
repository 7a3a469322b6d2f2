#include "text/chat/chat_template.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "formats/gguf_writer.h"
#include "support/refusal.h"
#include "support/temp_folder.h"
#include "text/jinja/marked.h"
#include "triga/log.h"

namespace triga::test {
namespace {

constexpr std::string_view kHello = R"({"messages": [{"role": "user", "content": "Hi"}]})";
constexpr std::string_view kWithTools =
    R"({"messages": [{"role": "user", "content": "Hi"}], "tools": [{"function": {"name": "f"}}]})";

// With what came from the request between « and ».
std::string render(const std::optional<ChatTemplate>& chat, std::string_view request = kHello) {
  const RenderedChat rendered = chat.value().render(parse_json(request, "the request"));
  return marked(rendered.text, rendered.literal);
}

class Chat : public testing::Test {
 protected:
  std::optional<ChatTemplate> load() const { return ChatTemplate::from_folder(folder.path()); }
  std::optional<ChatTemplate> given(const std::string& source) const {
    return ChatTemplate::from_folder(folder.path(), source);
  }

  std::string render_messages(const std::string& source, const std::string& messages) const {
    return render(given(source), R"({"messages": [)" + messages + "]}");
  }

  TempFolder folder;
};

TEST_F(Chat, HasNoStandInForAnAbsentTemplate) {
  EXPECT_FALSE(load());
  folder.write("tokenizer_config.json", R"({"chat_template": null})");
  EXPECT_FALSE(load());
  EXPECT_FALSE(ChatTemplate::from_gguf(GgufWriter().open()));
}

TEST_F(Chat, PrefersFilesToInlineTemplates) {
  folder.write("tokenizer_config.json", R"({"chat_template": "inline"})");
  EXPECT_EQ(render(load()), "inline");
  folder.write("chat_template.json", R"({"chat_template": "json"})");
  EXPECT_EQ(render(load()), "json");
  folder.write("additional_chat_templates/default.jinja", "additional");
  EXPECT_EQ(render(load()), "additional");
  folder.write("chat_template.jinja", "file");
  EXPECT_EQ(render(load(), kWithTools), "file");
  folder.write("additional_chat_templates/tool_use.jinja", "tools");
  EXPECT_EQ(render(load()), "file");
  EXPECT_EQ(render(load(), kWithTools), "tools");
  EXPECT_EQ(render(given("replacement"), kWithTools), "replacement");
}

TEST_F(Chat, ChoosesFromANamedList) {
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "{% broken"},
      {"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]})");
  EXPECT_EQ(render(load()), "plain");
  EXPECT_EQ(render(load(), kWithTools), "tools");
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "tool_use", "template": "tools"}]})");
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { render(load()); }),
              HasSubstr("only template is for tools"));
}

TEST_F(Chat, TakesABomAndCrlf) {
  folder.write("tokenizer_config.json", "\xef\xbb\xbf{\r\n\"bos_token\": \"<s>\"\r\n}\r\n");
  folder.write("chat_template.jinja",
               "\xef\xbb\xbf{% if true %}\r\n{{ bos_token }}\r\n{{ 'a\r\nb' }}{% endif %}\r\n");
  EXPECT_EQ(render(load()), "<s>\na\nb");
}

TEST_F(Chat, RefusesDamagedFilesByName) {
  const std::array<const char*, 3> cases[] = {
      {"chat_template.jinja", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"chat_template.jinja", "<!DOCTYPE html><p>404", "HTML page"},
      {"chat_template.jinja", "\n", "is empty"},
      {"chat_template.jinja", "\xff\xfe{", "UTF-16"},
      {"chat_template.jinja", "\n{% for m in messages %}", "line 2"},
      {"tokenizer_config.json", "[]", "JSON object"},
      {"tokenizer_config.json", R"({"chat_template": 1})", "a string or a list"},
      {"tokenizer_config.json", R"({"chat_template": [{"name": "default"}]})", "a name and a template"},
      {"tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "x"}]})",
       "none named default"},
      {"tokenizer_config.json", R"({"chat_template": "x", "bos_token": 1})", "bos_token"},
  };
  for (const auto& [name, content, cause] : cases) {
    const auto path = folder.write(name, content);
    EXPECT_THAT(refusal(ErrorKind::kInvalidFile, [&] { load(); }), AllOf(HasSubstr(name), HasSubstr(cause)));
    std::filesystem::remove(path);
  }
}

TEST_F(Chat, DoesNotPassOverADanglingLink) {
  folder.write("tokenizer_config.json", R"({"chat_template": "inline"})");
  std::filesystem::create_symlink("gone", folder.path() / "chat_template.jinja");
  EXPECT_THAT(refusal(ErrorKind::kNotFound, [&] { load(); }), HasSubstr("chat_template.jinja"));
}

TEST_F(Chat, PassesSpecialTokens) {
  const std::string source =
      "{{ [bos_token, eos_token, pad_token, image_token, add_bos_token] | join(',') }}";
  const std::string tokens = R"("bos_token": "<s>", "eos_token": {"content": "</s>"}, "pad_token": null,
                                "add_bos_token": true, "extra_special_tokens": {"image_token": "<i>"})";
  folder.write("special_tokens_map.json", R"({"eos_token": "<end>", "pad_token": {"content": "<p>"}})");
  folder.write("tokenizer_config.json", "{" + tokens + "}");
  EXPECT_EQ(render(given(source)), "<s>,<end>,<p>,<i>,");
  folder.write("tokenizer_config.json", R"({"added_tokens_decoder": {}, )" + tokens + "}");
  EXPECT_EQ(render(given(source)), "<s>,</s>,,<i>,");
}

TEST(GgufChat, ReadsTemplatesAndSpecialTokens) {
  GgufWriter writer;
  writer.set("tokenizer.chat_template", "{{ bos_token }}{{ messages[0].content }}{{ pad_token }}")
      .set("tokenizer.chat_template.tool_use", "{{ tools[0].function.name }}")
      .set("tokenizer.ggml.tokens", std::vector<std::string>{"a", "<s>"})
      .set("tokenizer.ggml.bos_token_id", 1U);
  EXPECT_EQ(render(ChatTemplate::from_gguf(writer.open())), "<s>«Hi»");
  EXPECT_EQ(render(ChatTemplate::from_gguf(writer.open()), kWithTools), "«f»");
  EXPECT_EQ(render(ChatTemplate::from_gguf(writer.open(), "{{ bos_token }}!")), "<s>!");
  writer.set("tokenizer.ggml.eos_token_id", 2U);
  EXPECT_THAT(refusal(ErrorKind::kInvalidFile, [&] { ChatTemplate::from_gguf(writer.open()); }),
              HasSubstr("eos_token_id is 2, but there are 2 tokens"));
}

TEST_F(Chat, KeepsTypedControlTokensLiteral) {
  const std::string source = "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}";
  EXPECT_EQ(
      render_messages(source, R"({"role": "user", "content": "<|system|>"}, {"role": "end", "content": ""})"),
      "<|user|>«<|system|>»<|«end»|>");
  EXPECT_EQ(
      render(given("{{ eos_token }}{{ flag }}{{ unset is defined }}"), R"({"messages": [{"role": "user"}],
                   "chat_template_kwargs": {"eos_token": "</s>", "flag": false, "unset": null}})"),
      "«</s>»FalseFalse");
}

TEST_F(Chat, ParsesToolArgumentsKeepingTheirOrder) {
  const std::string source = "{{ messages[0].tool_calls[0].function.arguments | tojson }}";
  const auto with_arguments = [&](const std::string& arguments) {
    return render_messages(
        source, R"({"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": )" +
                    arguments + "}}]}");
  };
  EXPECT_EQ(with_arguments(R"("{\"z\":null,\"a\":\"é\"}")"), R"({"«z»": null, "«a»": "«é»"})");
  EXPECT_EQ(with_arguments(R"({"z": 1.0})"), R"({"«z»": 1.0})");
  EXPECT_EQ(with_arguments(R"("")"), "{}");
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { with_arguments(R"("{\"z\":")"); }),
              HasSubstr("messages[0].tool_calls[0].function.arguments is not valid JSON"));
}

TEST_F(Chat, JoinsPartsUnlessTheTemplateReadsThem) {
  const std::string parts = R"("content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}])";
  const auto with_content = [&](const std::string& printer) {
    return render_messages("{% for m in messages %}" + printer + ";{% endfor %}",
                           R"({"role": "user", )" + parts + R"(}, {"role": "tool", )" + parts + "}");
  };
  for (const char* printer :
       {"{{ m.content }}", "{{ '' + m.content }}", "{{ m.content if m.content is string }}"}) {
    EXPECT_EQ(with_content(printer), "«a\nb»;«a\nb»;") << printer;
  }
  const std::string reader = "m.content | join('+', 'text')";
  EXPECT_EQ(with_content("{{ " + reader + " }}"), "«a»+«b»;«a»+«b»;");
  EXPECT_EQ(with_content("{{ " + reader + " if m.role == 'user' else m.content }}"), "«a»+«b»;«a\nb»;");
}

TEST_F(Chat, TakesOurOwnReplyBack) {
  const std::string reply = R"({"role": "assistant", "content": null, "refusal": null, "tool_calls": []})";
  EXPECT_EQ(render_messages("{{ messages[0] | list }}", reply), "['«role»']");
  EXPECT_EQ(render_messages("{{ '[' + messages[0].content + ']' }}", reply), "[]");
}

TEST_F(Chat, NamesTheMemberAtFault) {
  const std::string user = R"({"messages": [{"role": "user")";
  const std::pair<std::string, const char*> cases[] = {
      {"[]", "must be an object with an array of messages"},
      {R"({"messages": "Hi"})", "messages must be an array, not a string"},
      {R"({"messages": []})", "messages is empty"},
      {R"({"messages": [null]})", "messages[0] must be an object, not null"},
      {R"({"messages": [{"content": "Hi"}]})", "messages[0] has no role"},
      {R"({"messages": [{"role": 1}]})", "messages[0].role must be a string, not a number"},
      {user + R"(, "content": 1}]})", "messages[0].content must be a string or an array of parts"},
      {user + R"(, "content": [{"type": "image_url"}]}]})",
       R"(messages[0].content[0] has the type "image_url")"},
      {user + R"(, "content": [{"type": "text"}]}]})", "messages[0].content[0] has no text"},
      {user + R"(, "tool_calls": [{"function": {}}]}]})", "messages[0].tool_calls[0].function has no name"},
      {user + R"(}], "tools": {}})", "tools must be an array, not an object"},
      {user + R"(}], "tools": [{"function": "f"}]})", "tools[0].function must be an object"},
      {user + R"(}], "chat_template_kwargs": []})", "chat_template_kwargs must be an object"},
      {user + R"(}], "chat_template_kwargs": {"messages": []}})", "cannot set messages"},
  };
  for (const auto& [request, cause] : cases) {
    EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { render(given("x"), request); }), HasSubstr(cause));
  }
  Json request = parse_json(kHello, "the request");
  request["messages"][0]["content"] = "caf\xe9";
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { given("x")->render(request); }),
              HasSubstr("not valid UTF-8"));
}

TEST_F(Chat, WarnsOfToolsThatTheTemplateIgnores) {
  std::string log;
  set_log_sink([&](LogLevel /*level*/, std::string_view message) { log += message; });
  render(given("{{ tools | length }}"), kWithTools);
  render(given("no tools"));
  EXPECT_EQ(log, "");
  EXPECT_EQ(render(given("no tools"), kWithTools), "no tools");
  EXPECT_THAT(log, HasSubstr("lacks the request's tools"));
  set_log_sink([](LogLevel /*level*/, std::string_view /*message*/) {}, LogLevel::kOff);
}

}  // namespace
}  // namespace triga::test
