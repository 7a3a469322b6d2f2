#include "formats/checkpoint.h"

#include "base/error.h"
#include "formats/config_rules.h"
#include "formats/folder.h"
#include "formats/gguf_checkpoint.h"
#include "formats/gguf_parts.h"
#include "formats/tensor_views.h"
#include "formats/towers/mmproj.h"

namespace triga {
namespace {

Checkpoint read_files(const std::filesystem::path& path, const CheckpointOptions& options) {
  std::error_code ignored;  // opening the path reports the cause
  if (std::filesystem::is_directory(path, ignored)) return open_folder(path, options);

  const bool is_part_of_folder = path.extension() == ".safetensors" || path.extension() == ".json";
  if (is_part_of_folder && std::filesystem::exists(path, ignored)) {
    fail(ErrorKind::kInvalidArgument,
         "{} is only one of a model's files. Name the folder that holds the weights, config.json and the "
         "tokenizer, such as {}.",
         path.string(), path.has_parent_path() ? path.parent_path().string() : ".");
  }
  if (!options.weight_file.empty() && options.weight_file != kDefaultWeightFile) {
    fail(ErrorKind::kInvalidArgument, "the weight file {} was given, but {} is not a folder",
         quote(options.weight_file), path.string());
  }
  const std::vector<GgufFile> parts = open_gguf_parts(path);
  Checkpoint checkpoint = read_gguf_checkpoint(parts, options);
  add_mmproj(parts.front(), options.mmproj, checkpoint);
  parts.front().evict_header();
  return checkpoint;
}

}  // namespace

Checkpoint open_checkpoint(const std::filesystem::path& path, const CheckpointOptions& options) {
  Checkpoint checkpoint = read_files(path, options);
  unstack_experts(checkpoint);
  choose_long_rope(checkpoint.config, options.context);
  return checkpoint;
}

}  // namespace triga
