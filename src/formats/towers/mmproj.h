// A GGUF model's encoder, which llama.cpp's converter writes to a file of its own.
#pragma once

#include <string>

#include "formats/checkpoint.h"
#include "formats/gguf.h"

namespace triga {

inline bool holds_only_an_encoder(const GgufFile& file) {
  return file.string("general.architecture") == "clip";
}

// Gives the checkpoint of `model` its tower. `choice` is as CheckpointOptions::mmproj. A file that it names
// must serve; with any other, a failure only sets why_no_tower.
void add_mmproj(const GgufFile& model, const std::string& choice, Checkpoint& checkpoint);

}  // namespace triga
