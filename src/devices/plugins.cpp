#include "devices/plugins.h"

#include <algorithm>
#include <array>
#include <mutex>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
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

// A plug-in of our own kernels. Its vendor's runtime is large, and what it has to say of a missing driver
// matters only to one who asked for its devices.
struct GpuPlugin {
  std::string_view file;
  std::string_view ids;                     // how they start, in capitals
  const char* visible;                      // the variable by which -1 hides its cards
  std::array<std::string_view, 6> drivers;  // files of which a machine with the driver has one
};

constexpr std::array<GpuPlugin, 2> kGpuPlugins = {{
    {"libtriga-cuda.so",
     "CUDA",
     "CUDA_VISIBLE_DEVICES",
     {"/dev/nvidiactl", "/proc/driver/nvidia", "/usr/bin/nvidia-modprobe", "/dev/nvgpu", "/dev/nvhost-gpu",
      "/usr/lib/wsl/lib/libcuda.so.1"}},
    {"libtriga-hip.so", "ROCM", "HIP_VISIBLE_DEVICES", {"/dev/kfd"}},
}};

const GpuPlugin* as_gpu_plugin(const fs::path& file) {
  const auto found = std::ranges::find(kGpuPlugins, file.filename().string(), &GpuPlugin::file);
  return found == kGpuPlugins.end() ? nullptr : &*found;
}

bool is_named(const GpuPlugin& plugin, std::span<const std::string> ids) {
  return std::ranges::any_of(ids,
                             [&](const std::string& id) { return to_upper(id).starts_with(plugin.ids); });
}

bool may_have_cards(const GpuPlugin& plugin) {
  if (get_env(plugin.visible) == "-1") return false;
  return std::ranges::any_of(plugin.drivers, [](std::string_view file) {
    std::error_code failure;
    return fs::exists(file, failure);
  });
}

// Our own kernels come first.
std::vector<fs::path> plugins_to_ask(const fs::path& folder, std::span<const std::string> wanted_ids) {
  std::vector<fs::path> files;
  std::vector<fs::path> others;
  for (const fs::path& file : plugin_files(folder)) {
    const GpuPlugin* ours = as_gpu_plugin(file);
    if (ours == nullptr) others.push_back(file);
    if (ours != nullptr && (is_named(*ours, wanted_ids) || may_have_cards(*ours))) files.push_back(file);
  }
  files.insert(files.end(), others.begin(), others.end());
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
  check_plugin_version(file, plugin.version, plugin.abi, kPluginAbi);
  return plugin;
}

struct Survey {
  PluginHost host;
  FoundDevices found;
  std::vector<const Plugin*> owners;  // by device

  bool has(std::string_view id) const {
    return std::ranges::any_of(found.devices,
                               [&](const DeviceInfo& device) { return to_upper(device.id) == to_upper(id); });
  }

  void ask(const fs::path& file) {
    try {
      const Plugin& plugin = load(file);
      const FoundDevices its = plugin.find(host);
      for (const DeviceInfo& device : its.devices) {
        if (has(device.id)) continue;  // ggml's CUDA0 is the same card as ours
        found.devices.push_back(device);
        owners.push_back(&plugin);
      }
      std::ranges::copy(its.problems, std::back_inserter(found.problems));
    } catch (const Error& refusal) {
      found.problems.emplace_back(refusal.what());
    }
  }
};

Survey survey(std::optional<PowerMode> power_mode, std::span<const std::string> wanted_ids) {
  const auto folder = plugin_folder();
  Survey all{{log_for_plugin, folder.value_or(""), power_mode, wanted_ids}};
  if (!folder) return all;
  for (const fs::path& file : plugins_to_ask(*folder, wanted_ids)) {
    all.ask(file);
    // Every further driver would cost time, and memory on the card.
    if (as_gpu_plugin(file) != nullptr && !wanted_ids.empty() &&
        std::ranges::all_of(wanted_ids, [&](const std::string& id) { return all.has(id); }))
      break;
  }
  return all;
}

}  // namespace

void check_plugin_version(const fs::path& file, std::string_view version, uint32_t abi, uint32_t our_abi) {
  if (abi == our_abi && version == TRIGA_VERSION) return;
  fail(ErrorKind::kUnsupported,
       "{} is refused: it is for Triga version {} (plug-in ABI {}), and this is version {} (ABI {}). Install "
       "both from one build.",
       file.string(), version, abi, TRIGA_VERSION, our_abi);
}

void log_for_plugin(LogLevel level, std::string_view message) {
  write_log(level, "{}", fmt::make_format_args(message));
}

std::optional<fs::path> plugin_folder() {
  for (const fs::path& folder : candidate_folders()) {
    if (!plugin_files(folder).empty()) return folder.lexically_normal();
  }
  return std::nullopt;
}

bool may_find_plugin_devices(std::span<const std::string> wanted_ids) {
  const auto folder = plugin_folder();
  return folder && !plugins_to_ask(*folder, wanted_ids).empty();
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
