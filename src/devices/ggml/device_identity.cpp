#include "devices/ggml/device_identity.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/spelling.h"
#include "devices/ggml/backend_facts.h"
#include "devices/ggml/backend_libraries.h"
#include "platform/dynamic_library.h"
#include "platform/mapped_file.h"

namespace triga::bridge {
namespace {

namespace fs = std::filesystem;

bool has_any(std::string_view text, const std::vector<std::string_view>& parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != text.npos; });
}

// Changes with the size or the time of any of the files. Reading them would take too long for every start.
std::string stamp(const std::set<fs::path>& files) {
  uint32_t sum = 0;  // so that their order, and so their folders, do not count
  for (const fs::path& file : files) {
    std::error_code failure;
    const uintmax_t size = fs::file_size(file, failure);
    const auto time = fs::last_write_time(file, failure).time_since_epoch().count();
    uint32_t hash = 2166136261;  // FNV-1a
    for (const char byte : fmt::format("{} {} {}", file.filename().string(), size, time))
      hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619;
    sum += hash;
  }
  return fmt::format("{:08x}", sum);
}

std::set<fs::path> driver_files(const BackendFacts& facts, const BackendSettings& settings) {
  std::vector<fs::path> candidates = loaded_libraries();
  for (const fs::path& folder : settings.dsp_folders) {
    for (const fs::path& file : files_in(folder)) {
      if (file.filename().string().starts_with("libggml-htp")) candidates.push_back(file);
    }
  }
  std::set<fs::path> files;
  for (const fs::path& file : candidates) {
    if (has_any(file.filename().string(), facts.driver_files)) files.insert(file);
  }
  return files;
}

// Earlier versions of Hexagon's back end fix the clocks. Nothing tells them apart but that they lack the
// name.
bool reads_power_mode(const fs::path& file) {
  const auto mapped = map_file(file);
  const std::string_view bytes(reinterpret_cast<const char*>(mapped->bytes().data()), mapped->bytes().size());
  return has_any(bytes, {kPowerModeVariable});
}

}  // namespace

DeviceInfo identify(ggml_backend_dev_t device, const fs::path& file, const BackendSettings& settings) {
  const std::string_view backend = ggml_backend_reg_name(ggml_backend_dev_backend_reg(device));
  const BackendFacts& facts = facts_of(backend);
  DeviceInfo info{.id = ggml_backend_dev_name(device),
                  .kind = std::string(facts.kind),
                  .description = std::string(trim(ggml_backend_dev_description(device)))};
  if (info.kind.empty())
    info.kind = ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL ? "npu" : "gpu";
  info.software =
      has_any(to_lower(info.description), {"llvmpipe", "lavapipe", "swiftshader", "basic render"});

  const std::set<fs::path> drivers = driver_files(facts, settings);
  for (const fs::path& driver : drivers) log_debug("{}: driver file {}", info.id, driver.string());
  info.driver =
      drivers.empty() ? info.description : fmt::format("{}, files {}", info.description, stamp(drivers));
  const fs::path bridge = module_path(reinterpret_cast<const void*>(&identify));
  info.library = fmt::format("ggml {}, {}, files {}", ggml_version(), file.filename().string(),
                             stamp({file, ggml_base_path(), bridge}));
  if (backend == kHexagon && reads_power_mode(file)) info.power_mode = settings.power_mode;
  return info;
}

}  // namespace triga::bridge
