#include "diagnose/device_list.h"

#include "engine/model_loading.h"
#include "placement/probe/survey.h"

namespace triga {

DeviceList list_devices() {
  DeviceList list{survey_accelerators(), {open_device("CPU")->info()}};
  remember_survey(profile_folder(), list.accelerators);
  list.all.insert(list.all.end(), list.accelerators.devices.begin(), list.accelerators.devices.end());
  list.all.push_back(open_device("REFERENCE")->info());
  return list;
}

}  // namespace triga
