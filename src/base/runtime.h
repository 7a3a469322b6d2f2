#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace triga {

// What runs a model.
enum class Runtime {
  kTriga,  // our own graph, on any device
  kQairt,  // Qualcomm's, on the NPU that a bundle was compiled for
};

constexpr std::string_view name(Runtime runtime) { return runtime == Runtime::kQairt ? "qairt" : "triga"; }

// `model` is a folder or a file. It goes by the names of files alone, and never throws.
Runtime runtime_of(const std::filesystem::path& model);
// The same for a folder whose top level has files of these names.
Runtime runtime_of_files(std::span<const std::string> names);

}  // namespace triga
