// From the names that files give tensors to the keys of a Checkpoint.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"

namespace triga {

constexpr std::string_view kEmbeddingKey = "model.embed_tokens.weight";
constexpr std::string_view kHeadKey = "lm_head.weight";

// Both return a name that they do not know as it is.
std::string key_for_folder_name(std::string_view name);
std::string key_for_gguf_name(std::string_view name);

// Throws if two tensors get one key.
TensorMap key_tensors(std::string_view source, std::vector<Tensor> tensors,
                      std::string (*key_for)(std::string_view));

// Sees to it that the embedding and the head are both there. If `tied`, either stands in for the other.
// Where a file has both, both are used, tied or not: transformers too ties them only if they are equal.
void complete_embeddings(std::string_view source, TensorMap& tensors, bool tied);

}  // namespace triga
