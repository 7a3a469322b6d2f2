// The least that still shows a fault, for the device's vendor.
#pragma once

#include <filesystem>

#include "placement/verify/trial.h"

namespace triga::verify {

// Looks for the fewest rows, and rows of weights, that still fail, and writes them as write_case() does.
std::filesystem::path write_small_case(Trial& trial, Outcome failure, const Finding& finding,
                                       const std::filesystem::path& stem);

}  // namespace triga::verify
