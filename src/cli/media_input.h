// Reads what --image, --audio and a chat's commands name.
#pragma once

#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "cli/arguments.h"
#include "triga/media.h"

namespace triga::cli {

constexpr size_t kMaxPipedMediaBytes = 256 * kMiB;

// A regular file is mapped. A pipe is read, as is standard input for "-".
std::vector<Media> open_media(std::span<const MediaPath> given);

// Copies, so the files may change while a chat goes on. Throws, naming it, for one that does not decode.
std::vector<Media> checked_copies(std::span<const Media> media);

}  // namespace triga::cli
