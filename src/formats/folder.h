// A Hugging Face folder: config.json, and safetensors in one file or in shards.
#pragma once

#include <filesystem>
#include <string_view>

#include "formats/checkpoint.h"

namespace triga {

constexpr std::string_view kDefaultWeightFile = "model.safetensors";

Checkpoint open_folder(const std::filesystem::path& folder, const CheckpointOptions& options);

}  // namespace triga
