// What differs between model families in how their configs are read. A new family is a row in family.cpp.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace triga {

struct Family {
  std::string_view model_type;         // in config.json
  std::string_view gguf_architecture;  // general.architecture

  // What transformers takes when config.json leaves a key out.
  size_t vocab_size = 0;
  size_t hidden_size = 4096;
  size_t intermediate_size = 0;
  size_t layers = 32;
  size_t heads = 32;
  std::optional<size_t> kv_heads;  // else heads
  std::optional<size_t> head_dim;  // else hidden_size / heads
  size_t context_length = 0;
  double norm_epsilon = 1e-6;
  double rope_theta = 10000;
  size_t window = 0;  // 0 in a family that has no sliding windows
  size_t first_window_layer = 0;

  bool always_has_qkv_bias = false;
  bool gguf_interleaves_rope = false;  // the converter reorders each head's rows in q_proj and k_proj
};

// The family whose `key` is `name`. Throws kUnsupported if there is none, or if `runnable`, a list of model
// types, is not empty and lacks it.
const Family& find_family(std::string_view file, std::string_view Family::* key, std::string_view name,
                          std::span<const std::string> runnable);

}  // namespace triga
