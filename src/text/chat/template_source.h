// Finds a model's chat templates, and the special tokens that they may print.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace triga {

class GgufFile;

namespace chat {

struct TemplateSource {
  std::string text;
  std::string name;  // where it was found, for errors
};

// Of a model's named templates, transformers picks only these two by itself.
struct TemplateSources {
  std::optional<TemplateSource> standard;  // "default"
  std::optional<TemplateSource> tool_use;
};

// Such as "bos_token" to "<s>".
using SpecialTokens = std::map<std::string, std::string>;

TemplateSources find_templates(const std::filesystem::path& folder);
TemplateSources find_templates(const GgufFile& file);

SpecialTokens find_special_tokens(const std::filesystem::path& folder);
SpecialTokens find_special_tokens(const GgufFile& file);

}  // namespace chat
}  // namespace triga
