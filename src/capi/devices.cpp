#include "capi/devices.h"

#include <algorithm>

#include "capi/arguments.h"
#include "capi/call.h"
#include "diagnose/device_list.h"
#include "engine/model_loading.h"
#include "placement/device_choice.h"
#include "placement/report.h"

namespace triga::capi {
namespace {

const triga_devices* hand_over(const FoundDevices& found) {
  Returned returned;
  return returned.hand_over(returned.keep(triga_devices{
      sizeof(triga_devices), describe(found.devices, returned), found.devices.size(),
      returned.array(found.problems, [&](const std::string& problem) { return returned.string(problem); }),
      found.problems.size()}));
}

}  // namespace

const triga_device* const* describe(const std::vector<DeviceInfo>& devices, Returned& returned) {
  return returned.array(devices, [&](const DeviceInfo& device) {
    return returned.keep(
        triga_device{.struct_size = sizeof(triga_device),
                     .id = returned.string(device.id),
                     .kind = returned.string(device.kind),
                     .description = returned.string(device.description),
                     .driver = returned.string(device.driver),
                     .power_mode = returned.string(device.power_mode ? name(*device.power_mode) : ""),
                     .software = device.software});
  });
}

}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

triga_status triga_list_devices(const triga_devices** devices) {
  return guarded([&] {
    auto& result = result_in(devices, "devices");
    const DeviceList list = list_devices();
    result = hand_over({list.all, list.accelerators.problems});
  });
}

triga_status triga_resolve_device(triga_string name, const triga_devices** devices) {
  return guarded([&] {
    auto& result = result_in(devices, "devices");
    const std::string wanted = read_name(name, "the device's name");
    const DeviceChoice choice =
        choose_devices({.device = wanted.empty() ? "auto" : wanted}, profile_folder());
    FoundDevices meant{choice.accelerators};
    if (choice.ids().back() == choice.host) meant.devices.push_back(open_device(choice.host)->info());
    result = hand_over(meant);
  });
}
