#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "cli/inspect_commands.h"
#include "cli/output.h"
#include "devices/qairt/runtime_files.h"
#include "diagnose/device_list.h"
#include "hub/store.h"
#include "placement/device_choice.h"

namespace triga::cli {
namespace {

// Empty if the alias means nothing here.
std::vector<std::string> meaning_of(std::string_view alias, const FoundDevices& found) {
  try {
    return resolve_devices(alias, found).ids();
  } catch (const Error&) {
    return {};
  }
}

Json device_json(const DeviceInfo& device) {
  Json entry = {{"id", device.id}, {"kind", device.kind}, {"description", device.description}};
  if (device.is_accelerator())
    entry.update({{"software", device.software}, {"driver", device.driver}, {"library", device.library}});
  return entry;
}

}  // namespace

void run(const DevicesCommand&, const CommonOptions& options) {
  const auto [found, devices] = list_devices();

  Json result = {{"devices", Json::array()}, {"aliases", Json::object()}, {"problems", found.problems}};
  std::string text;
  for (const DeviceInfo& device : devices) {
    result["devices"].push_back(device_json(device));
    text += fmt::format("{:<10} {}{}\n", device.id, device.description,
                        device.software ? "; a software renderer" : "");
  }
  text += "\n";
  for (const char* alias : kDeviceAliases) {
    const std::vector<std::string> ids = meaning_of(alias, found);
    result["aliases"][alias] = ids;
    std::string list;
    for (const std::string& id : ids) list += (list.empty() ? "" : ", ") + id;
    text += fmt::format("-d {:<11}{}\n", alias, ids.empty() ? "none here" : list);
  }
  if (options.json) return print_json(result);
  print(text);
  for (const std::string& problem : found.problems) log_warning("{}", problem);
  if (qairt::is_runtime_set_up(hub::Store::default_root()))
    log_info("Qualcomm's runtime is set up: QAIRT bundles run on its NPU, which is not listed here");
  if (!plugin_folder()) log_info("no plug-in was found, so no GPU or NPU was looked for");
}

}  // namespace triga::cli
