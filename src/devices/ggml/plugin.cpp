// The entry of libtriga-ggml.so, and the process's list of ggml devices.
#include <algorithm>
#include <list>
#include <tuple>

#include "base/log.h"
#include "devices/ggml/backend_libraries.h"
#include "devices/ggml/device_identity.h"
#include "devices/ggml/ggml_device.h"
#include "devices/ggml/ggml_log.h"
#include "devices/plugin_abi.h"

namespace triga::bridge {
namespace {

// Less is better. Where a GPU has a back end of its maker's, that is the one tuned for it.
auto rank(const Accelerator& device) {
  return std::tuple(device.info().software,
                    ggml_backend_dev_type(device.handle()) == GGML_BACKEND_DEVICE_TYPE_IGPU,
                    &device.facts() == &facts_of("Vulkan"));
}

class Registry {
 public:
  explicit Registry(const PluginHost& host) {
    set_log_sink(host.log, LogLevel::kDebug);
    check_ggml_version();
    capture_ggml_log();
    const BackendSettings settings = export_settings(host);
    for (const std::filesystem::path& file : backend_files(host.folder)) {
      try {
        add_devices(file, settings);
      } catch (const Error& refusal) {
        problems_.emplace_back(refusal.what());
      } catch (const std::exception& failure) {
        problems_.push_back(fmt::format("{} failed to start: {}", file.string(), failure.what()));
      }
    }
    devices_.sort([](const Accelerator& a, const Accelerator& b) { return rank(a) < rank(b); });
  }

  FoundDevices found() const {
    FoundDevices all{{}, problems_};
    for (const Accelerator& device : devices_) all.devices.push_back(device.info());
    return all;
  }

  Accelerator* find(std::string_view id) {
    const auto found =
        std::ranges::find_if(devices_, [&](const auto& device) { return device.info().id == id; });
    return found == devices_.end() ? nullptr : &*found;
  }

 private:
  void add_devices(const std::filesystem::path& file, const BackendSettings& settings) {
    ggml_backend_reg_t backend = load_backend(file);
    const std::string_view name = ggml_backend_reg_name(backend);
    if (name == "CPU" || name == "BLAS" || name == "RPC") return;
    for (size_t index = 0; index < ggml_backend_reg_dev_count(backend); ++index) {
      ggml_backend_dev_t device = ggml_backend_reg_dev_get(backend, index);
      if (device == nullptr || ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU) continue;
      if (const Accelerator* earlier = find(ggml_backend_dev_name(device))) {
        problems_.push_back(fmt::format("{} of {} is left out: an earlier back end has a device of that name",
                                        earlier->info().id, file.string()));
        continue;
      }
      devices_.emplace_back(device, identify(device, file, settings), facts_of(name));
    }
  }

  std::list<Accelerator> devices_;
  std::vector<std::string> problems_;
};

// Never destroyed: a model in a static variable may outlive every other.
Registry& registry(const PluginHost& host) {
  static auto* const instance = new Registry(host);
  return *instance;
}

FoundDevices find(const PluginHost& host) { return registry(host).found(); }

std::unique_ptr<Device> open(const PluginHost& host, std::string_view id) {
  Accelerator* device = registry(host).find(id);
  TRIGA_CHECK(device != nullptr);
  return open_device(*device);
}

}  // namespace
}  // namespace triga::bridge

extern "C" __attribute__((visibility("default"))) const triga::Plugin* triga_plugin() {
  static constexpr triga::Plugin kPlugin{triga::kPluginAbi, TRIGA_VERSION, triga::bridge::find,
                                         triga::bridge::open};
  return &kPlugin;
}
