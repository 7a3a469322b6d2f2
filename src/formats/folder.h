// A Hugging Face folder: config.json, and safetensors in one file or in shards.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "formats/safetensors.h"

namespace triga {

constexpr std::string_view kDefaultWeightFile = "model.safetensors";

// From the file `name`, or from the shards that its index lists.
std::vector<StoredTensor> read_folder_weights(const std::filesystem::path& folder, const std::string& name);

Checkpoint open_folder(const std::filesystem::path& folder, const CheckpointOptions& options);

}  // namespace triga
