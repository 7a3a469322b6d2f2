#include "devices/ggml/backend_settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "devices/ggml/backend_facts.h"
#include "platform/dynamic_library.h"
#include "platform/files.h"

namespace triga::bridge {
namespace {

namespace fs = std::filesystem;

void set_unless_set(const char* name, const std::string& value) {
  if (!get_env(name)) set_env(name, value);
}

PowerMode export_power_mode(std::optional<PowerMode> mode) {
  if (!mode) {
    try {
      mode = parse_power_mode(get_env(kPowerModeVariable).value_or(""));
    } catch (const Error& unknown) {
      log_warning("{} is ignored: {}", kPowerModeVariable, unknown.what());
    }
  }
  const PowerMode resolved = mode.value_or(PowerMode::kBurst);
  set_env(kPowerModeVariable, std::string(name(resolved)));
  return resolved;
}

// FastRPC's separator is a semicolon, on every system.
std::vector<fs::path> export_dsp_folders(const fs::path& plugin_folder) {
  std::string list = get_env("ADSP_LIBRARY_PATH").value_or("");
  for (const fs::path& folder : {executable_path().parent_path(), plugin_folder}) {
    if (std::ranges::count(split_paths(list, ';'), folder) == 0)
      list += (list.empty() ? "" : ";") + folder.string();
  }
  set_env("ADSP_LIBRARY_PATH", list);
  return split_paths(list, ';');
}

// Given a count, Hexagon makes HTP0, HTP1, ... as sessions on its first NPU. Given a list, it makes
// HTP<npu>:<session>.
void export_sessions(std::span<const std::string> wanted_ids) {
  constexpr uint64_t kMostSessions = 16;
  if (get_env("GGML_HEXAGON_DEVICES") || get_env("GGML_HEXAGON_NDEV")) return;
  std::string list;
  uint64_t count = 1;
  for (const std::string& wanted : wanted_ids) {
    const std::string id = to_upper(wanted);
    if (!id.starts_with(kHexagon)) continue;
    const std::string_view numbers = std::string_view(id).substr(kHexagon.size());
    const size_t colon = numbers.find(':');
    const auto first = parse_unsigned(numbers.substr(0, colon));
    const auto second = colon == std::string_view::npos ? 0 : parse_unsigned(numbers.substr(colon + 1));
    if (!first || !second || std::max(*first, *second) >= kMostSessions) continue;
    count = std::max(count, *first + 1);
    list += (list.empty() ? "" : ",") + id;
  }
  if (list.find(':') != std::string::npos) {
    set_env("GGML_HEXAGON_DEVICES", list);
  } else if (count > 1) {
    set_env("GGML_HEXAGON_DEVICES", std::to_string(count));
    set_env("GGML_HEXAGON_NDEV", std::to_string(count));  // its name in earlier versions
  }
}

}  // namespace

BackendSettings export_settings(const PluginHost& host) {
  set_unless_set("GGML_NO_BACKTRACE", "1");  // or an abort would start a debugger
  // Mesa's layer for choosing a GPU looks for a display, and complains on stderr where there is none.
  if (!get_env("XDG_RUNTIME_DIR") && !get_env("MESA_VK_DEVICE_SELECT") && !get_env("DRI_PRIME"))
    set_unless_set("NODEVICE_SELECT", "1");
  export_sessions(host.wanted_ids);
  return {export_power_mode(host.power_mode), export_dsp_folders(host.folder)};
}

std::vector<fs::path> split_paths(std::string_view list, char separator) {
  std::vector<fs::path> paths;
  while (!list.empty()) {
    const size_t end = std::min(list.find(separator), list.size());
    if (end != 0) paths.emplace_back(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return paths;
}

}  // namespace triga::bridge
