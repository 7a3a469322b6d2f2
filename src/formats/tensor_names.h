// From the names that files give tensors to the keys of a Checkpoint.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "formats/family.h"

namespace triga {

constexpr std::string_view kEmbeddingKey = "model.embed_tokens.weight";
constexpr std::string_view kHeadKey = "lm_head.weight";

// By the first of them that fits, if any does.
std::optional<std::string> renamed(std::string_view name, std::span<const Renaming> renamings);

// Both return a name that they do not know as it is.
std::string key_for_folder_name(std::string_view name);
std::string key_for_gguf_name(std::string_view name, const Family& family, const ModelConfig& config);

// The 3 of "blk.3.attn_q.weight".
std::optional<size_t> gguf_block_of(std::string_view name);

// Throws if two tensors get one key.
TensorMap key_tensors(std::string_view source, std::vector<Tensor> tensors,
                      const std::function<std::string(std::string_view)>& key_for);

// Sees to it that the embedding and the head are both there. If `tied`, either stands in for the other.
// Where a file has both, both are used, tied or not: transformers too ties them only if they are equal.
void complete_embeddings(std::string_view source, TensorMap& tensors, bool tied);

}  // namespace triga
