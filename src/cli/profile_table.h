#pragma once

#include <string>

#include "diagnose/profile.h"

namespace triga::cli {

// For people: the limits, each phase by device, op and node, and the verdicts.
std::string profile_table(const Profile& profile, bool all_nodes);

}  // namespace triga::cli
