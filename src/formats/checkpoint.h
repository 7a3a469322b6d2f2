// A model's files, whatever their format: one config, and tensors under transformers' names.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "formats/model_config.h"

namespace triga {

struct CheckpointOptions {
  // The architectures that the caller can run. Any other is refused by name, before the rest of its config
  // can cause a less helpful error. Empty means all whose configs can be read.
  std::vector<std::string> architectures;
  // In a folder: the safetensors file, or its index. Empty means model.safetensors, or its shards.
  std::string weight_file;
  // The tokens of context that the user asks for, or 0. It chooses between LongRoPE's two sets of factors.
  size_t context = 0;
  // As LLMOptions::mmproj.
  std::string mmproj;
};

inline constexpr std::string_view kNoTower = "none";  // for `mmproj`

struct Tower;

using TensorMap = std::map<std::string, Tensor, std::less<>>;

struct Checkpoint {
  std::string name;  // the file or folder, for errors
  ModelConfig config;
  // Keys are such as "model.layers.0.self_attn.q_proj.weight"; Tensor::name is the name in the file.
  // "model.embed_tokens.weight" and "lm_head.weight" are both present; when the file ties them and holds
  // only one, they view the same bytes. An embedding model has no head. Experts are apart, as
  // "mlp.experts.0.up_proj.weight", however the file stacks them. A tower and layers for multi-token
  // prediction are left out. A tensor that has no such name keeps its own.
  TensorMap tensors;
  std::shared_ptr<const Tower> tower;  // set with config.media
  std::string why_no_tower;            // if the model may be meant to have one: what is wrong, and what to do
};

// `path` is a Hugging Face folder, a GGUF file or any part of a split one. Maps the weights, and reads none.
Checkpoint open_checkpoint(const std::filesystem::path& path, const CheckpointOptions& options);

}  // namespace triga
