// A chat template made of what a bundle's metadata puts around each role's message.
#include "base/error.h"
#include "base/runtime.h"
#include "formats/qairt/bundle.h"
#include "formats/qairt/bundle_files.h"

namespace triga::qairt {
namespace {

// It follows a line that sets each key of genie.chat_template.
constexpr std::string_view kPrefixTemplate = R"(
{{- global_prefix }}
{%- if default_system_prompt and messages[0].role != "system" %}
  {{- system_prefix + default_system_prompt + system_suffix }}
{%- endif %}
{%- set around = {"system": [system_prefix, system_suffix], "user": [user_prefix, user_suffix],
                  "assistant": [assistant_prefix, assistant_suffix]} %}
{%- for message in messages %}
  {%- if message.role not in around %}
    {{- raise_exception("This bundle has no prefix for the role " + message.role) }}
  {%- endif %}
  {{- around[message.role][0] }}
  {%- if message.content is string %}
    {{- message.content }}
  {%- else %}
    {%- for part in message.content %}
      {%- if part.type == "text" %}
        {{- part.text }}
      {%- else %}
        {{- vision_start + "<|image_pad|>" + vision_end }}
      {%- endif %}
    {%- endfor %}
  {%- endif %}
  {{- around[message.role][1] }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- assistant_prefix }}
  {%- if think_start and enable_thinking is defined and not enable_thinking %}
    {{- think_start + think_end + "\n\n" }}
  {%- endif %}
{%- endif %})";

std::string jinja_literal(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const bool is_plain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\';
    out += is_plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned>(c));
  }
  return out + '"';
}

}  // namespace

std::optional<std::string> built_in_chat_template(const std::filesystem::path& folder) {
  if (runtime_of(folder) != Runtime::kQairt) return std::nullopt;
  const std::optional<JsonSection> metadata = open_optional_json(folder, kMetadataFile);
  if (!metadata) return std::nullopt;
  const JsonSection spec = metadata->section("genie").section("chat_template");
  const auto text = [&](std::string_view key) { return spec.string(key).value_or(""); };
  if (text("user_prefix").empty() && text("assistant_prefix").empty()) return std::nullopt;

  std::string source;
  for (const std::string_view key : {"global_prefix", "system_prefix", "system_suffix", "user_prefix",
                                     "user_suffix", "assistant_prefix", "assistant_suffix", "vision_start",
                                     "vision_end", "default_system_prompt", "think_start", "think_end"}) {
    source += fmt::format("{{%- set {} = {} %}}\n", key, jinja_literal(text(key)));
  }
  return source.append(kPrefixTemplate);
}

}  // namespace triga::qairt
