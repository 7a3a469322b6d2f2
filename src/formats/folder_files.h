// Finding the files of a model's folder.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "base/error.h"

namespace triga {

// A broken link counts, so that opening it fails and it is not passed over as absent.
inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

// Judges the name, not where it leads: in the Hugging Face cache every file is a link out of its folder.
inline void check_stays_inside(std::string_view file, std::string_view name) {
  const std::filesystem::path path(name);
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  if (name.empty() || std::ranges::any_of(name, is_control) || path.has_root_path() ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    fail(ErrorKind::kInvalidFile, "{} names {}, which is not a file inside the model's folder", file,
         quote(name));
  }
}

}  // namespace triga
