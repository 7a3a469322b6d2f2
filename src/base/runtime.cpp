#include "base/runtime.h"

#include <algorithm>
#include <vector>

namespace triga {
namespace {

// Other libraries name their files so too.
bool may_be_context_binary(std::string_view name) {
  for (const std::string_view other : {"pytorch_model", "adapter_model", "training_args", "openvino_"}) {
    if (name.starts_with(other)) return false;
  }
  return name.ends_with(".bin");
}

// Such as "part2_of_4.bin".
bool is_named_as_shard(std::string_view name) {
  const size_t part = name.rfind("part");
  return name.ends_with(".bin") && part != std::string_view::npos &&
         name.find("_of_", part) != std::string_view::npos;
}

bool is_own_weight_file(std::string_view name) {
  return name.ends_with(".safetensors") || name.ends_with(".gguf");
}

}  // namespace

Runtime runtime_of_files(std::span<const std::string> names) {
  const auto has = [names](std::string_view name) { return std::ranges::count(names, name) != 0; };
  // A checkpoint stays one when a bundle has been exported into its folder.
  if (has("config.json") && (has("model.safetensors") || has("model.safetensors.index.json")))
    return Runtime::kTriga;
  const bool has_binary = std::ranges::any_of(names, may_be_context_binary);
  if (has_binary && has("genie_config.json")) return Runtime::kQairt;
  if (std::ranges::any_of(names, is_own_weight_file)) return Runtime::kTriga;
  // What is left of a bundle counts, so that opening it names the file that it lacks.
  const bool is_bundle = has("genie_config.json") || has("htp_backend_ext_config.json") ||
                         (has_binary && has("metadata.json")) ||
                         std::ranges::any_of(names, is_named_as_shard);
  return is_bundle ? Runtime::kQairt : Runtime::kTriga;
}

Runtime runtime_of(const std::filesystem::path& model) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(model, error); !error && entry != end(entry);
       entry.increment(error)) {
    const std::u8string name = entry->path().filename().u8string();
    names.emplace_back(name.begin(), name.end());
  }
  return runtime_of_files(names);
}

}  // namespace triga
