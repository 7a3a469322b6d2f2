// Reads what --observation names: {"task": "…", "state": [...], "images": {"wrist": "wrist.png"}}.
#pragma once

#include <string>

#include "cli/npy_reader.h"
#include "diagnose/owned_observation.h"

namespace triga::cli {

// "-" is standard input. It decodes the images; whether it all suits a policy is for the policy to say.
OwnedObservation read_observation(const std::string& file);

// What --noise names: finite values, [rows, columns].
NpyMatrix read_noise(const std::string& file);
// Throws, naming `file`, unless it has the shape that a policy with these sizes takes.
void check_noise_shape(const NpyMatrix& noise, const std::string& file, size_t chunk_size, size_t noise_size);

}  // namespace triga::cli
