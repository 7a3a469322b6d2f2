#include "text/reply/model.h"

#include <nlohmann/json.hpp>

#include "support/temp_folder.h"
#include "text/tokenizer/byte_alphabet.h"

namespace triga::test {
namespace {

// Some reach across the edges of tags and values.
constexpr std::string_view kLongTokens[] = {
    "\"}", "}}", "\": ", ">\n", "\n</parameter>", "\n</parameter>\n</", "}\n<", "é"};

std::string json_string_of(std::string_view bytes) {
  std::string piece;
  for (const unsigned char byte : bytes) append_utf8(piece, tokenization::kCharacterOfByte[byte]);
  return dump_json(piece);
}

std::shared_ptr<const Tokenizer> make_tokenizer(Tags tags) {
  std::string vocabulary, added;
  int id = 0;
  const auto add_piece = [&](std::string_view bytes) {
    vocabulary += fmt::format("{}{}: {}", id == 0 ? "" : ",", json_string_of(bytes), id);
    ++id;
  };
  const auto add_token = [&](std::string_view text, bool special) {
    added += fmt::format(R"({}{{"id": {}, "content": "{}", "special": {}, "normalized": false}})",
                         added.empty() ? "" : ",", id++, text, special);
  };
  while (id < 256) add_piece(std::string(1, static_cast<char>(id)));
  for (const std::string_view bytes : kLongTokens) add_piece(bytes);
  for (const char* text : {"<|im_start|>", "<|im_end|>"}) add_token(text, true);
  if (tags != Tags::kSpelled) {
    add_token(reply::kPythonTag, true);
    for (const char* text : {"<think>", "</think>", "<tool_call>", "</tool_call>"})
      add_token(text, tags == Tags::kSpecial);
  }
  return std::make_shared<const Tokenizer>(Tokenizer::from_json(
      fmt::format(R"({{"model": {{"type": "BPE", "vocab": {{{}}}, "merges": []}}, "added_tokens": [{}],
          "pre_tokenizer": {{"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}},
          "decoder": {{"type": "ByteLevel"}}}})",
                  vocabulary, added),
      "tokenizer.json"));
}

std::string chat_ml(const std::string& tools, const std::string& calls) {
  return tools + "{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.content }}" + calls +
         "<|im_end|>{% endfor %}<|im_start|>assistant:";
}

}  // namespace

const std::string kPlainTemplate = chat_ml("", "");

std::string template_for(CallStyle style) {
  std::string call = R"({"name": "{{ c.function.name }}", "parameters": {{ c.function.arguments | tojson }}})"
                     "{{ raise_exception('one call at a time') if loop.index > 1 }}";
  if (style == CallStyle::kHermes) {
    call = R"(<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}})"
           "</tool_call>";
  } else if (style == CallStyle::kQwenXml) {
    call =
        "<tool_call><function={{ c.function.name }}>{% for k, v in c.function.arguments | items %}"
        "<parameter={{ k }}>{{ v }}</parameter>{% endfor %}</function></tool_call>";
  }
  return chat_ml(
      "{% for t in tools or [] %}[{{ t.function.name + ': ' + t.function.description }}]{% endfor %}",
      "{% for c in m.tool_calls %}" + call + "{% endfor %}");
}

Model::Model(const std::string& source, Tags tags)
    : tokenizer_(make_tokenizer(tags)),
      planner_(*ChatTemplate::from_folder(TempFolder().path(), source), tokenizer_,
               [table = grammar::make_token_table(*tokenizer_)] { return table; }) {}

reply::ChatPlan Model::plan(std::string_view members, const Json* schema) const {
  const std::string request = fmt::format(R"({{"messages": [{{"role": "user", "content": "Hi"}}]{}{}}})",
                                          members.empty() ? "" : ", ", members);
  return planner_.plan(parse_json(request, "the request"), schema);
}

bool Model::accepts(const reply::ChatPlan& plan, std::string_view text) const {
  grammar::Matcher matcher(plan.grammar);
  for (const TokenId id : tokenizer_->encode(text)) {
    if ((matcher.allowed_tokens()[id / 64] >> (id % 64) & 1) == 0) return false;
    matcher.accept(id);
  }
  return matcher.may_end();
}

Reply Model::parse(const reply::ChatPlan& plan, const std::vector<TokenId>& ids) const {
  StreamDecoder decoder(*tokenizer_, false);
  Client client(plan.format);
  for (const TokenId id : ids) {
    std::string text;
    decoder.push(id, text);
    client.push(text, id);
  }
  return client.end();
}

}  // namespace triga::test
