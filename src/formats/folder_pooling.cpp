#include "formats/folder_pooling.h"

#include <array>
#include <string>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "formats/folder_files.h"
#include "formats/json_section.h"
#include "platform/files.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

struct Mode {
  std::string_view name;  // as the value of pooling_mode
  std::string_view flag;  // the older spelling
  Pooling pooling;
};

// Embeddings are scaled to length 1, so it is all the same what a sum was divided by.
constexpr auto kModes = std::to_array<Mode>({
    {"lasttoken", "pooling_mode_lasttoken", Pooling::kLast},
    {"mean", "pooling_mode_mean_tokens", Pooling::kMean},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", Pooling::kMean},
    {"cls", "pooling_mode_cls_token", Pooling::kFirst},
});

std::string read_string(const Json& module, std::string_view key, const fs::path& file) {
  const Json* value = find_member(module, key);
  if (value == nullptr || !value->is_string())
    fail(ErrorKind::kInvalidFile, "{}: a module has no string for its {}", file.string(), key);
  return value->get<std::string>();
}

std::optional<fs::path> find_pooling_config(const fs::path& folder) {
  const fs::path file = folder / "modules.json";
  if (!is_present(file)) {
    const fs::path usual = folder / "1_Pooling/config.json";
    return is_present(usual) ? std::optional(usual) : std::nullopt;
  }
  const Json modules = parse_json(read_file(file, kMaxJsonBytes), file.string());
  if (!modules.is_array()) fail(ErrorKind::kInvalidFile, "{} must hold a list of modules", file.string());
  std::optional<fs::path> found;
  for (const Json& module : modules) {
    const std::string type = read_string(module, "type", file);
    const std::string_view kind = std::string_view(type).substr(type.rfind('.') + 1);
    if (kind == "Transformer" || kind == "Normalize") continue;
    if (kind != "Pooling" || found) {
      fail(ErrorKind::kUnsupported, "{} lists the module {}, which Triga does not run", file.string(),
           quote(type));
    }
    const std::string path = read_string(module, "path", file);
    check_stays_inside(file.string(), path);
    found = folder / path / "config.json";
  }
  return found;
}

// Values of pooling_mode, or the flags that are set.
std::vector<std::string_view> stated_modes(const JsonSection& config) {
  if (const auto mode = config.string("pooling_mode")) return {*mode};
  std::vector<std::string_view> flags;
  for (const std::string_view key : config.keys()) {
    if (key.starts_with("pooling_mode_") && config.boolean(key) == true) flags.push_back(key);
  }
  return flags;
}

Pooling read_pooling(const JsonSection& config) {
  const std::vector<std::string_view> stated = stated_modes(config);
  if (stated.size() != 1) {
    fail(ErrorKind::kUnsupported, "{} sets {} pooling modes, and Triga needs exactly one", config.file(),
         stated.size());
  }
  for (const Mode& mode : kModes) {
    if (stated[0] == mode.name || stated[0] == mode.flag) return mode.pooling;
  }
  fail(ErrorKind::kUnsupported, "{} asks for the pooling {}; Triga has lasttoken, mean and cls",
       config.file(), quote(stated[0]));
}

void read_text_handling(const fs::path& folder, ModelConfig& model) {
  if (const fs::path path = folder / "sentence_bert_config.json"; is_present(path)) {
    const JsonSection config = JsonSection::open(path);
    if (config.boolean("do_lower_case") == true || config.section("processing_kwargs").has("chat_template")) {
      fail(ErrorKind::kUnsupported,
           "{}: Triga does not support do_lower_case or processing_kwargs.chat_template", config.file());
    }
    model.embeds_messages = config.section("modality_config").has("message");
  }
  if (const fs::path path = folder / "config_sentence_transformers.json"; is_present(path)) {
    const JsonSection config = JsonSection::open(path);
    const auto name = config.string("default_prompt_name");
    if (const auto prompt = name ? config.section("prompts").string(*name) : std::nullopt;
        prompt && !prompt->empty())
      log_warning("{}: Triga adds no default prompt, so put {} before each text", config.file(),
                  quote(*prompt));
  }
}

}  // namespace

void read_embedding_config(const fs::path& folder, ModelConfig& model) {
  const std::optional<fs::path> path = find_pooling_config(folder);
  if (!path) return;
  model.pooling = read_pooling(JsonSection::open(*path));
  read_text_handling(folder, model);
}

}  // namespace triga
