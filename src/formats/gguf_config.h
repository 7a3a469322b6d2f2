// A model's config from a GGUF's metadata, read as llama.cpp reads it.
#pragma once

#include "formats/family.h"
#include "formats/gguf.h"
#include "formats/model_config.h"

namespace triga {

// All but what the tensors tell: the size of the vocabulary, and RoPE's frequency divisors.
ModelConfig read_gguf_config(const GgufFile& file, const Family& family);

}  // namespace triga
