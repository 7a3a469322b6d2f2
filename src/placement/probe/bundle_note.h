// The note that a bundle has passed its trial. docs/device-profiles.md has its format.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "devices/qairt/provider.h"
#include "devices/qairt/runtime_files.h"

namespace triga::qairt {

// It only saves time, so one that cannot be read or written is no error.
class BundleNote {
 public:
  // For the files as they are now.
  BundleNote(const std::filesystem::path& profile_folder, const RuntimeFiles& runtime,
             const std::vector<Binary>& binaries, const HtpSettings& settings);

  // Each binary's graphs, if just these binaries have passed with just this runtime.
  std::optional<std::vector<GraphNames>> read() const;
  void write(const std::vector<GraphNames>& graph_names) const;

 private:
  std::filesystem::path file_;
  std::string key_;
  size_t binaries_;
};

}  // namespace triga::qairt
