// What differs between model families in how their files are read. Each has a file in families/, a
// declaration here, and a row in family.cpp.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/model_config.h"

namespace triga {

class FolderLayers;
class GgufKeys;
class JsonSection;
struct FolderConfig;

// Of the start of a tensor's name.
struct Renaming {
  std::string_view from;
  std::string_view to;
};

// What transformers takes when config.json leaves a key out.
struct ConfigDefaults {
  size_t vocab_size = 0;
  size_t hidden_size = 4096;
  size_t intermediate_size = 0;
  size_t layers = 32;
  size_t heads = 32;
  std::optional<size_t> kv_heads;  // else heads
  std::optional<size_t> head_dim;  // else hidden_size / heads
  size_t context_length = 0;
  double norm_epsilon = 1e-6;
  std::string_view activation = "silu";
  bool tied_embeddings = false;
};

struct RopeRules {
  double theta = 10000;  // unless config.json states it
  // Set if sliding layers have a RoPE of their own, which rope_theta and a plain rope_scaling leave alone.
  std::optional<double> local_theta;
  std::optional<double> rotary_share;      // the default partial_rotary_factor; empty if the family has none
  std::optional<size_t> original_context;  // a default that wins over the scaling's own parameter
  bool has_axes = false;                   // for images; a text's positions are the same on all of them
  bool gguf_interleaves = false;           // the converter reorders each head's rows in q_proj and k_proj
};

struct Family {
  std::string_view model_type;         // in config.json
  std::string_view other_model_type;   // of a variant or a wrapper whose text model this is, or empty
  std::string_view gguf_architecture;  // general.architecture; empty if its GGUFs go by another family's

  ConfigDefaults defaults;
  RopeRules rope;

  // Gives `out` its layers, and whatever else is the family's own. A context length that it leaves at 0
  // follows from the layers' RoPE.
  void (*read_folder)(const JsonSection& config, const FolderLayers& layers, FolderConfig& out) = nullptr;
  std::span<const std::string_view>
      skipped_modules;  // how the names start of tensors that text does not need

  // Amends a model whose layers are all Llama's. May be null.
  void (*read_gguf)(GgufKeys& keys, ModelConfig& model) = nullptr;
  std::span<const Renaming> gguf_names;            // of a layer's tensors, where they differ from Llama's
  std::span<const Renaming> gguf_recurrent_names;  // tried first, in a layer without attention
};

namespace family {

extern const Family kLlama;
extern const Family kMistral;
extern const Family kSmolLm3;
extern const Family kGranite;
extern const Family kPhi3;
extern const Family kGemma3;
extern const Family kQwen2;
extern const Family kQwen3;
extern const Family kQwen3Moe;
extern const Family kQwen3Vl;
extern const Family kQwen3VlMoe;
extern const Family kQwen35;
extern const Family kLfm2;
extern const Family kWhisper;

}  // namespace family

// Both throw kUnsupported if there is no such family, or if `runnable`, a list of model types, is not empty
// and lacks it.
const Family& family_of_model_type(std::string_view file, std::string_view name,
                                   std::span<const std::string> runnable);
const Family& family_of_gguf_architecture(std::string_view file, std::string_view name,
                                          std::span<const std::string> runnable);

}  // namespace triga
