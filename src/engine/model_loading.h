// From a model's name to its runtime, its devices and the model on them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/checkpoint.h"
#include "placement/device_choice.h"
#include "triga/engine_args.h"

namespace triga {

// Where device profiles are kept.
std::filesystem::path profile_folder();

// Empty for a model that is neither a path nor in the store. It uses no network.
std::optional<Runtime> runtime_if_here(const std::string& model);

// One that is not here yet may be, where Qualcomm's runtime is set up.
bool may_be_bundle(const std::string& model);

// The text stage's devices, so that a refusal can come before a download. Empty for what may be a bundle,
// which runs whatever device is named.
std::optional<DeviceChoice> choose_devices_for(const LLMOptions& options);

// For a caller that has called that already.
std::shared_ptr<Model> load_model(const LLMOptions& options, const std::optional<DeviceChoice>& devices,
                                  bool fuse = true);

// These load nothing. The first is for a model that is no bundle, and the second for one that the options
// name by its path.
Checkpoint read_headers(const std::filesystem::path& path, const LLMOptions& options);
ModelConfig read_config(const LLMOptions& options);

}  // namespace triga
