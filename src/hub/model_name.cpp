#include "hub/model_name.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"

namespace triga::hub {
namespace {

constexpr size_t kNone = std::string_view::npos;

// The hub's rule. As a part neither holds "--" nor has '-' at an end, a key splits in just one way.
bool is_name_part(std::string_view part) {
  const auto may_end = [](char c) { return c != '-' && c != '.'; };
  return !part.empty() && part.size() <= kMaxNamePartBytes && std::ranges::all_of(part, is_tag_character) &&
         may_end(part.front()) && may_end(part.back()) && part.find("--") == kNone &&
         part.find("..") == kNone;
}

std::string_view without_site(std::string_view text) {
  for (const std::string_view site :
       {"https://huggingface.co/", "huggingface.co/", "https://hf.co/", "hf.co/"}) {
    if (text.starts_with(site) && text.find('/', site.size()) != kNone) return text.substr(site.size());
  }
  return text;
}

void replace_first(std::string& text, std::string_view from, std::string_view to) {
  if (const size_t at = text.find(from); at != kNone) text.replace(at, from.size(), to);
}

}  // namespace

bool is_tag_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-' ||
         c == '.';
}

std::string ModelName::key() const {
  std::string key = to_lower(text());
  replace_first(key, "/", "--");
  replace_first(key, ":", "@");
  return key;
}

std::optional<ModelName> try_parse_model_name(std::string_view text) {
  text = without_site(text);
  if (text.size() > kMaxNameBytes) return std::nullopt;

  const size_t colon = text.find(':');
  const std::string_view tag = colon == kNone ? "" : text.substr(colon + 1);
  if (colon != kNone && (tag.empty() || !std::ranges::all_of(tag, is_tag_character))) return std::nullopt;

  const std::string_view repository = text.substr(0, colon);
  const size_t slash = repository.find('/');
  if (!is_name_part(repository.substr(0, slash))) return std::nullopt;
  if (slash != kNone && !is_name_part(repository.substr(slash + 1))) return std::nullopt;
  return ModelName{std::string(repository), std::string(tag)};
}

ModelName parse_model_name(std::string_view text) {
  if (auto name = try_parse_model_name(text)) return *std::move(name);
  fail(ErrorKind::kInvalidArgument,
       "{} is not a model name. A name is like owner/name or owner/name:Q4_0, in at most {} letters, digits, "
       "'_', '-' and '.'.",
       quote(text), kMaxNameBytes);
}

std::optional<ModelName> name_from_key(std::string_view key) {
  const size_t at = std::min(key.find('@'), key.size());
  std::string repository(key.substr(0, at));
  std::string tag(key.substr(at));
  replace_first(repository, "--", "/");
  replace_first(tag, "@", ":");
  auto name = try_parse_model_name(repository + tag);
  return name && name->key() == key ? name : std::nullopt;
}

}  // namespace triga::hub
