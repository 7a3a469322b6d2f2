#include "devices/plugins.h"

#include <algorithm>
#include <mutex>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "devices/plugin_abi.h"
#include "platform/dynamic_library.h"
#include "platform/files.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

std::mutex plugin_mutex;

// Sorted by name.
std::vector<fs::path> plugin_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    const fs::path& file = entry->path();
    if (file.filename().string().starts_with("libtriga-") && file.extension() == ".so") files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

std::vector<fs::path> candidate_folders() {
  if (const auto named = get_env("TRIGA_PLUGIN_DIR")) return {fs::absolute(*named)};
  const fs::path here = module_path(&plugin_mutex).parent_path();
  if (here.filename() == "bin" && here.parent_path().filename() == "tests") return {here / "../../lib/triga"};
  return {
      here / "lib/triga",                         // a build's program and library
      here / "triga",                             // an installed library
      here,                                       // a program among the plug-ins
      here / TRIGA_LIBDIR_FROM_BINDIR / "triga",  // an installed program
  };
}

const Plugin& load(const fs::path& file) {
  auto* entry = DynamicLibrary(file).find<PluginEntry>(kPluginEntry);
  if (entry == nullptr) fail(ErrorKind::kInvalidFile, "{} is not a plug-in of Triga's", file.string());
  const Plugin& plugin = *entry();
  if (plugin.abi != kPluginAbi || std::string_view(plugin.version) != TRIGA_VERSION) {
    fail(ErrorKind::kUnsupported,
         "{} is refused: it is for Triga version {} (plug-in ABI {}), and this is version {} (ABI {}). "
         "Install "
         "both from one build.",
         file.string(), plugin.version, plugin.abi, TRIGA_VERSION, kPluginAbi);
  }
  return plugin;
}

void log_for_plugin(LogLevel level, std::string_view message) {
  write_log(level, "{}", fmt::make_format_args(message));
}

struct Survey {
  PluginHost host;
  FoundDevices found;
  std::vector<const Plugin*> owners;  // by device
};

Survey survey(std::optional<PowerMode> power_mode, std::span<const std::string> wanted_ids) {
  const auto folder = plugin_folder();
  Survey all{{log_for_plugin, folder.value_or(""), power_mode, wanted_ids}};
  if (!folder) return all;
  for (const fs::path& file : plugin_files(*folder)) {
    try {
      const Plugin& plugin = load(file);
      const FoundDevices found = plugin.find(all.host);
      std::ranges::copy(found.devices, std::back_inserter(all.found.devices));
      std::ranges::copy(found.problems, std::back_inserter(all.found.problems));
      all.owners.resize(all.found.devices.size(), &plugin);
    } catch (const Error& refusal) {
      all.found.problems.emplace_back(refusal.what());
    }
  }
  return all;
}

}  // namespace

std::optional<fs::path> plugin_folder() {
  for (const fs::path& folder : candidate_folders()) {
    if (!plugin_files(folder).empty()) return folder.lexically_normal();
  }
  return std::nullopt;
}

std::optional<fs::path> find_support_file(std::string_view name) {
  for (const fs::path& folder : candidate_folders()) {
    if (std::error_code failure; fs::exists(folder / name, failure))
      return (folder / name).lexically_normal();
  }
  return std::nullopt;
}

FoundDevices find_plugin_devices(std::optional<PowerMode> power_mode,
                                 std::span<const std::string> wanted_ids) {
  const std::lock_guard lock(plugin_mutex);
  return survey(power_mode, wanted_ids).found;
}

std::unique_ptr<Device> open_plugin_device(std::string_view id, std::optional<PowerMode> power_mode) {
  const std::lock_guard lock(plugin_mutex);
  const std::string wanted(id);
  const Survey all = survey(power_mode, {&wanted, 1});
  std::string known = "CPU";
  for (size_t index = 0; index < all.owners.size(); ++index) {
    if (all.found.devices[index].id == id) return all.owners[index]->open(all.host, id);
    known += ", " + all.found.devices[index].id;
  }
  for (const std::string& problem : all.found.problems) known += ". " + problem;
  fail(ErrorKind::kNotFound, "there is no device {}. The devices are: {}", quote(id), known);
}

}  // namespace triga
