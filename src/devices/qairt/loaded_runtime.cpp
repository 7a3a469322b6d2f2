#include "devices/qairt/loaded_runtime.h"

#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "devices/plugin_abi.h"
#include "platform/dynamic_library.h"
#include "platform/files.h"
#include "platform/utf8_path.h"

namespace triga::qairt {
namespace {

constexpr uint32_t kQnnMajor = 2;
constexpr uint32_t kOldestQnnMinor = 27;

// How each record from QnnInterface_getProviders begins.
struct QnnInterfaceStart {
  uint32_t backend_id;
  const char* provider_name;
  uint32_t major_version;
  uint32_t minor_version;
  uint32_t patch_version;
};

// They go before those that the variable has, as a skel must be of its host library's version. FastRPC's
// separator is a semicolon, on every system.
std::string export_skel_folders(const std::vector<std::filesystem::path>& folders) {
  std::string list;
  for (const std::filesystem::path& folder : folders) list += (list.empty() ? "" : ";") + to_utf8(folder);
  std::string earlier = get_env("ADSP_LIBRARY_PATH").value_or("");
  if (list.empty() || (earlier + ';').starts_with(list + ';')) return earlier;
  if (!earlier.empty()) list += ';' + earlier;
  set_env("ADSP_LIBRARY_PATH", list);
  return list;
}

std::string checked_api_version(const ProviderPlugin& plugin, const std::filesystem::path& htp) {
  plugin.load_quietly(htp);
  auto* get_providers =
      DynamicLibrary(htp).find<uint64_t(const void***, uint32_t*)>("QnnInterface_getProviders");
  const void** providers = nullptr;
  uint32_t count = 0;
  if (get_providers == nullptr || get_providers(&providers, &count) != 0 || count == 0 ||
      providers == nullptr || providers[0] == nullptr)
    fail(ErrorKind::kInvalidFile, "{} offers no QNN interface", to_utf8(htp));
  const auto& first = *static_cast<const QnnInterfaceStart*>(providers[0]);  // which ONNX Runtime takes
  std::string version =
      fmt::format("{}.{}.{}", first.major_version, first.minor_version, first.patch_version);
  if (first.major_version != kQnnMajor || first.minor_version < kOldestQnnMinor) {
    fail(ErrorKind::kUnsupported, "{} has QNN C API {}, and Triga needs {}.{} or a later {}.x", to_utf8(htp),
         version, kQnnMajor, kOldestQnnMinor, kQnnMajor);
  }
  return version;
}

const ProviderPlugin& load_provider_plugin() {
  const auto file = find_support_file(TRIGA_QAIRT_PLUGIN);
  if (!file) {
    fail(ErrorKind::kUnsupported,
         "this Triga cannot run QAIRT bundles: it has no {}, which belongs in lib/triga of its installation. "
         "That is built only with ONNX Runtime's headers: see docs/qairt-runtime.md.",
         TRIGA_QAIRT_PLUGIN);
  }
  auto* entry = DynamicLibrary(*file).find<ProviderEntry>(kProviderEntry);
  if (entry == nullptr) fail(ErrorKind::kInvalidFile, "{} is not a plug-in of Triga's", to_utf8(*file));
  const ProviderPlugin& plugin = *entry();
  check_plugin_version(*file, plugin.version, plugin.abi, kProviderAbi);
  return plugin;
}

template <class Step>
decltype(auto) naming_the_origin(const RuntimeFiles& files, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    fail(error.kind(), "cannot use the QAIRT runtime from {}: {}", files.origin, error.what());
  }
}

}  // namespace

const LoadedRuntime& load_runtime(const RuntimeFiles& files) {
  static std::mutex mutex;
  static const LoadedRuntime* loaded = nullptr;
  const std::lock_guard lock(mutex);
  if (loaded != nullptr) return *loaded;

  log_debug("ADSP_LIBRARY_PATH is {}", export_skel_folders(files.skel_folders));
  const ProviderPlugin& plugin = load_provider_plugin();
  const std::string api_version =
      naming_the_origin(files, [&] { return checked_api_version(plugin, files.htp); });
  if (!files.why_incomplete.empty()) throw Error(ErrorKind::kNotFound, files.why_incomplete);
  Provider& provider = naming_the_origin(files, [&]() -> Provider& {
    return plugin.open({log_for_plugin, files.onnxruntime, files.provider, files.htp});
  });
  loaded = new LoadedRuntime{provider, api_version};
  return *loaded;
}

}  // namespace triga::qairt
