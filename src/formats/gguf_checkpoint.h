#pragma once

#include <span>

#include "formats/checkpoint.h"
#include "formats/gguf.h"

namespace triga {

// `parts` is as open_gguf_parts gives it.
Checkpoint read_gguf_checkpoint(std::span<const GgufFile> parts, const CheckpointOptions& options);

}  // namespace triga
