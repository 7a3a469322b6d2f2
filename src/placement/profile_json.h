// The parts of a device profile as JSON, for its file and for the probe's messages. The readers check every
// field, and throw kInvalidFile with its place.
#pragma once

#include <string_view>

#include "base/json.h"
#include "placement/device_profile.h"

namespace triga {

// As in the file, such as "wrong_result".
std::string_view name(Fault::Kind kind);
std::string_view name(Fault::Condition condition);
std::string_view name(ModelCheck::Depth depth);

Json to_json(const DeviceCosts& costs);
Json to_json(const Fault& fault);
Json to_json(const ModelCheck& check);
Json to_json(const DeviceProfile& profile);

DeviceCosts costs_from_json(const Json& costs);
Fault fault_from_json(const Json& fault);
ModelCheck check_from_json(const Json& check);
DeviceProfile profile_from_json(const Json& profile);

}  // namespace triga
