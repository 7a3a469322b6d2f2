// A Hugging Face folder: tokenizer.json, and the files beside it that name the EOS token or add tokens.
#include <algorithm>
#include <cstdlib>
#include <system_error>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/log.h"
#include "formats/file_kind.h"
#include "platform/files.h"
#include "text/tokenizer/readers.h"

namespace triga::tokenization {
namespace {

// A broken link counts, so that it is reported and not passed over.
bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::symlink_status(path, ignored).type() != std::filesystem::file_type::not_found;
}

[[noreturn]] void fail_without_json(const std::filesystem::path& folder) {
  for (const char* other : {"tokenizer.model", "vocab.json"}) {
    if (!is_present(folder / other)) continue;
    fail(ErrorKind::kUnsupported,
         "{} has {} but no tokenizer.json, which Triga needs. To write one, load the folder with "
         "transformers' "
         "AutoTokenizer and call save_pretrained.",
         folder.string(), other);
  }
  if (is_present(folder / "tekken.json")) {
    fail(ErrorKind::kUnsupported,
         "{} has tekken.json but no tokenizer.json, which Triga needs. Use a copy of the model in "
         "transformers' format, or a GGUF file.",
         folder.string());
  }
  fail(ErrorKind::kNotFound, "{} has no tokenizer.json. Copy it from the model's repository.",
       folder.string());
}

void add_end_of_sequence(const Json& token, const std::string& source, Parts& parts) {
  const Json* content = token.is_object() ? find_member(token, "content") : &token;
  if (content == nullptr || !content->is_string()) {
    fail(ErrorKind::kInvalidFile, "{}: eos_token should be a token's text, but is {}", source,
         quote(dump_json(token)));
  }
  const auto& text = content->get_ref<const std::string&>();
  // Tokens that the normaliser rewrites are filed under their new spelling.
  Segment normalized{.text = text};
  Matcher matcher;
  parts.normalizer.apply(normalized, matcher);
  for (const TokenId id : {parts.raw_tokens.find(text), parts.model.vocabulary.find(text),
                           parts.normalized_tokens.find(normalized.text)}) {
    if (id == kNoToken) continue;
    parts.end_of_sequence.push_back(id);
    return;
  }
  log_warning("{}: the eos_token {} is not in tokenizer.json, so it cannot end an answer", source,
              quote(text));
}

Json read_config(const std::filesystem::path& path) {
  const std::string source = path.string();
  const std::string text = read_file(path, kMaxJsonBytes);
  refuse_placeholder(source, std::as_bytes(std::span(text)));
  Json config = parse_json(text, source);
  if (!config.is_object()) {
    fail(ErrorKind::kInvalidFile, "{} should hold a JSON object, but holds {}", source, quote(text));
  }
  return config;
}

// A model with an encoder may list its media's tokens only here, where its processor finds them.
std::string tokens_of_processor(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "tokenizer_config.json";
  if (!is_present(folder / "preprocessor_config.json") || !is_present(path)) return "[]";
  const Json config = read_config(path);
  const Json* listed = find_member(config, "added_tokens_decoder");
  if (listed == nullptr || !listed->is_object()) return "[]";
  Json::array_t tokens;
  for (const auto& [id, token] : listed->items()) {
    if (token.is_object()) tokens.emplace_back(token)["id"] = std::strtoll(id.c_str(), nullptr, 10);
  }
  std::ranges::sort(tokens, {}, [](const Json& token) { return token["id"].get<int64_t>(); });
  return dump_json(tokens);
}

void read_end_of_sequence(const std::filesystem::path& path, Parts& parts) {
  const std::string source = path.string();
  const Json config = read_config(path);
  const Json* named = find_member(config, "eos_token");
  if (named == nullptr) return;
  if (!named->is_array()) return add_end_of_sequence(*named, source, parts);
  for (const Json& token : *named) add_end_of_sequence(token, source, parts);
}

}  // namespace

Parts read_folder(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "tokenizer.json";
  if (!is_present(path)) fail_without_json(folder);
  Parts parts = read_json_file(path, tokens_of_processor(folder));
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    if (is_present(folder / name)) read_end_of_sequence(folder / name, parts);
  }
  return parts;
}

}  // namespace triga::tokenization
