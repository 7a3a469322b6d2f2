#include "text/chat/template_source.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/utf8.h"
#include "formats/file_kind.h"
#include "formats/gguf.h"
#include "platform/files.h"
#include "text/jinja/limits.h"

namespace triga::chat {
namespace {

namespace fs = std::filesystem;

// A dangling link counts as present, so that reading it fails, and no other template stands in.
std::optional<std::string> read_if_present(const fs::path& path, size_t max_bytes) {
  std::error_code ignored;
  if (fs::symlink_status(path, ignored).type() == fs::file_type::not_found) return std::nullopt;
  std::string content = read_file(path, max_bytes);
  refuse_placeholder(path.string(), std::as_bytes(std::span(content)));
  return content;
}

// An absent file reads as an empty object.
Json read_object_file(const fs::path& path) {
  const std::optional<std::string> content = read_if_present(path, kMaxJsonBytes);
  Json json = content ? parse_json(*content, path.string()) : Json::object();
  if (!json.is_object()) {
    fail(ErrorKind::kInvalidFile, "{} must hold a JSON object, not {}", path.string(), json.type_name());
  }
  return json;
}

std::optional<TemplateSource> read_template(const fs::path& path) {
  std::optional<std::string> text = read_if_present(path, jinja::kMaxSourceBytes);
  if (!text) return std::nullopt;
  return TemplateSource{*std::move(text), path.string()};
}

TemplateSources read_named_templates(const Json& list, const fs::path& path) {
  TemplateSources found;
  for (const Json& entry : list) {
    const Json* name = find_member(entry, "name");
    const Json* text = find_member(entry, "template");
    if (name == nullptr || !name->is_string() || text == nullptr || !text->is_string()) {
      fail(ErrorKind::kInvalidFile, "{}: each entry of chat_template needs a name and a template, unlike {}",
           path.string(), quote(dump_json(entry)));
    }
    const auto& label = name->get_ref<const std::string&>();
    if (label != "default" && label != "tool_use") continue;
    (label == "default" ? found.standard : found.tool_use) = TemplateSource{
        text->get<std::string>(), fmt::format("the {} chat template in {}", label, path.string())};
  }
  if (!list.empty() && !found.standard && !found.tool_use) {
    fail(ErrorKind::kInvalidFile, "{} has {} chat templates, but none named default", path.string(),
         list.size());
  }
  return found;
}

TemplateSources read_inline_templates(const fs::path& path) {
  const Json config = read_object_file(path);
  const Json* value = find_member(config, "chat_template");
  if (value == nullptr) return {};
  if (value->is_array()) return read_named_templates(*value, path);
  if (!value->is_string()) {
    fail(ErrorKind::kInvalidFile, "{}: chat_template must be a string or a list, not {}", path.string(),
         value->type_name());
  }
  if (value->get_ref<const std::string&>().empty()) return {};
  return {TemplateSource{value->get<std::string>(), "the chat template in " + path.string()}};
}

bool is_standard_token(std::string_view name) {
  for (const std::string_view kind : {"bos", "eos", "unk", "sep", "pad", "cls", "mask"}) {
    if (name == fmt::format("{}_token", kind)) return true;
  }
  return false;
}

// A token is a string, or an AddedToken: an object with a "content".
const Json* token_text(const Json& token) {
  const Json* text = token.is_object() ? find_member(token, "content") : &token;
  return text != nullptr && text->is_string() ? text : nullptr;
}

void read_special_tokens(const Json& config, const fs::path& path, SpecialTokens& tokens) {
  for (const auto& [name, value] : config.get_ref<const Json::object_t&>()) {
    if (!name.ends_with("_token")) continue;
    if (const Json* text = token_text(value)) {
      tokens[name] = text->get<std::string>();
    } else if (value.is_null()) {
      tokens.erase(name);
    } else if (is_standard_token(name)) {  // others may be options, such as add_bos_token
      fail(ErrorKind::kInvalidFile, "{}: {} must be a string or have a content, unlike {}", path.string(),
           name, quote(dump_json(value)));
    }
  }
  for (const std::string_view group : {"extra_special_tokens", "model_specific_special_tokens"}) {
    const Json* named = find_member(config, group);
    if (named == nullptr || !named->is_object()) continue;
    for (const auto& [name, value] : named->get_ref<const Json::object_t&>()) {
      if (const Json* text = token_text(value)) tokens[name] = text->get<std::string>();
    }
  }
}

}  // namespace

TemplateSources find_templates(const fs::path& folder) {
  const fs::path additional = folder / "additional_chat_templates";
  TemplateSources found{read_template(folder / "chat_template.jinja"),
                        read_template(additional / "tool_use.jinja")};
  if (!found.standard) found.standard = read_template(additional / "default.jinja");
  for (const char* name : {"chat_template.json", "tokenizer_config.json"}) {
    if (!found.standard && !found.tool_use) found = read_inline_templates(folder / name);
  }
  return found;
}

TemplateSources find_templates(const GgufFile& file) {
  const auto read = [&](std::string_view key) -> std::optional<TemplateSource> {
    const std::string_view text = file.string(key).value_or("");
    if (text.empty()) return std::nullopt;
    return TemplateSource{std::string(text), fmt::format("{} in {}", key, file.name())};
  };
  return {read("tokenizer.chat_template"), read("tokenizer.chat_template.tool_use")};
}

SpecialTokens find_special_tokens(const fs::path& folder) {
  SpecialTokens tokens;
  const fs::path config_path = folder / "tokenizer_config.json";
  const Json config = read_object_file(config_path);
  read_special_tokens(config, config_path, tokens);
  // To transformers, a config that lists its added tokens is new enough to need no other file.
  if (!config.contains("added_tokens_decoder")) {
    const fs::path map_path = folder / "special_tokens_map.json";
    read_special_tokens(read_object_file(map_path), map_path, tokens);
  }
  return tokens;
}

SpecialTokens find_special_tokens(const GgufFile& file) {
  constexpr std::pair<const char*, const char*> kKeys[] = {
      {"bos_token", "bos"},       {"eos_token", "eos"}, {"unk_token", "unknown"},
      {"sep_token", "seperator"},  // sic
      {"pad_token", "padding"},   {"cls_token", "cls"}, {"mask_token", "mask"},
  };
  const auto vocabulary = file.strings("tokenizer.ggml.tokens").value_or(std::vector<std::string_view>());
  SpecialTokens tokens;
  for (const auto& [name, kind] : kKeys) {
    const std::string key = fmt::format("tokenizer.ggml.{}_token_id", kind);
    const int64_t id = file.integer(key).value_or(-1);
    if (id == -1 || id == UINT32_MAX) continue;  // both stand for none
    if (static_cast<uint64_t>(id) >= vocabulary.size()) {
      fail(ErrorKind::kInvalidFile, "{}: {} is {}, but there are {} tokens", file.name(), key, id,
           vocabulary.size());
    }
    if (find_invalid_utf8(vocabulary[id])) {
      fail(ErrorKind::kInvalidFile, "{}: {} names {}, which is not UTF-8", file.name(), key,
           quote(vocabulary[id]));
    }
    tokens[name] = vocabulary[id];
  }
  return tokens;
}

}  // namespace triga::chat
