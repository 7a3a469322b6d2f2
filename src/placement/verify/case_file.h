// A failed run in files that open without Triga. docs/verify.md has the format.
#pragma once

#include <filesystem>

#include "placement/verify/trial.h"

namespace triga::verify {

// Writes "<stem>.safetensors" and its description, "<stem>.json", and gives the path of that. `failure` has
// no results if the device died. Throws kIo.
std::filesystem::path write_case(Trial& trial, const Outcome& failure, const Finding& finding,
                                 const std::filesystem::path& stem);

}  // namespace triga::verify
