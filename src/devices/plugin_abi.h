// What a plug-in exports. Beyond its first two fields, a Plugin is C++: both sides come from one release, and
// exceptions cross.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "devices/plugins.h"
#include "triga/log.h"

namespace triga {

// Goes up with every change to this file, or to a type that Device's functions take or return.
inline constexpr uint32_t kPluginAbi = 4;
inline constexpr const char* kPluginEntry = "triga_plugin";

// What a plug-in is told with each call. It has its own copy of base/, and so no log of its own.
struct PluginHost {
  void (*log)(LogLevel level, std::string_view message);
  std::filesystem::path folder;
  std::optional<PowerMode> power_mode;
  std::span<const std::string> wanted_ids;
};

// The loader makes one call at a time.
struct Plugin {
  uint32_t abi;
  const char* version;  // of Triga
  FoundDevices (*find)(const PluginHost& host);
  std::unique_ptr<Device> (*open)(const PluginHost& host, std::string_view id);  // one that `find` gave
};

using PluginEntry = const Plugin*();

// For loaders of plug-ins. Throws kUnsupported unless the one in `file` is from this release.
void check_plugin_version(const std::filesystem::path& file, std::string_view version, uint32_t abi,
                          uint32_t our_abi);
void log_for_plugin(LogLevel level, std::string_view message);

}  // namespace triga
