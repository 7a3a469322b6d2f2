// Finding a bundle's files.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "formats/json_section.h"

namespace triga::qairt {

inline constexpr std::string_view kMetadataFile = "metadata.json";
inline constexpr std::string_view kGenieFile = "genie_config.json";

// The JSON files that describe a bundle.
struct BundleFiles {
  std::filesystem::path folder;
  JsonSection metadata;
  JsonSection dialog;  // of genie_config.json
};

// A file that is there, is not empty, and lies inside the bundle. `named_by` is the file that gives its name.
std::filesystem::path bundle_file(const std::filesystem::path& folder, std::string_view name,
                                  std::string_view named_by = "a QAIRT bundle");

std::optional<JsonSection> open_optional_json(const std::filesystem::path& folder, std::string_view name,
                                              std::string_view named_by = "a QAIRT bundle");

}  // namespace triga::qairt
