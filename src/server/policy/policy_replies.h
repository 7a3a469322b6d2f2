// What a policy's server sends, in openpi's MessagePack.
#pragma once

#include <string>
#include <string_view>

#include "triga/policy.h"

namespace triga::server {

std::string metadata_message(std::string_view model, const PolicyInfo& info);

// Both times are seconds from its arrival: until the policy took the observation, and until now.
std::string actions_message(const ActionChunk& chunk, const PolicyInfo& info, double queue_time,
                            double total_time);

}  // namespace triga::server
