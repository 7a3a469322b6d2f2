// What back ends read from the environment, once, when they register.
#pragma once

#include <filesystem>
#include <vector>

#include "devices/plugin_abi.h"

namespace triga::bridge {

inline constexpr const char* kPowerModeVariable = "GGML_HEXAGON_POWER_MODE";

struct BackendSettings {
  PowerMode power_mode;
  std::vector<std::filesystem::path> dsp_folders;  // where Hexagon looks for the libraries that its DSP runs
};

// A variable that the user has set stands, but for a power mode that `host` names.
BackendSettings export_settings(const PluginHost& host);

// Without the empty parts.
std::vector<std::filesystem::path> split_paths(std::string_view list, char separator);

}  // namespace triga::bridge
