// Qwen3 with routed experts, alone or as the text model of Qwen3-VL.
#include <algorithm>
#include <array>

#include "formats/family.h"
#include "formats/folder_config.h"
#include "formats/folder_layers.h"
#include "formats/gguf_keys.h"
#include "formats/limits.h"

namespace triga {
namespace {

constexpr auto kGgufNames = std::to_array<Renaming>({
    {"ffn_gate_inp.", "mlp.gate."},
    {"ffn_gate_exps.", "mlp.experts.gate_proj."},
    {"ffn_up_exps.", "mlp.experts.up_proj."},
    {"ffn_down_exps.", "mlp.experts.down_proj."},
});

// `usual` and `usual_inner` hold where the config is silent.
void read_experts(const JsonSection& config, const ExpertsConfig& usual, size_t usual_inner,
                  ModelConfig& model) {
  const std::string_view count_key = config.has("num_local_experts") ? "num_local_experts" : "num_experts";
  if (config.integer(count_key) == 0) return;
  const ExpertsConfig experts{
      .count = config.size(count_key, kMaxExperts).value_or(usual.count),
      .chosen = config.size("num_experts_per_tok", kMaxExperts).value_or(usual.chosen),
      .renormalise = usual.renormalise,
  };
  const size_t inner = config.size("moe_intermediate_size", kMaxIntermediateSize).value_or(usual_inner);
  const size_t period = config.size("decoder_sparse_step", kMaxLayers).value_or(1);
  const std::vector<int64_t> dense = config.integers("mlp_only_layers");
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (!ends_a_period(i, period) || std::ranges::count(dense, static_cast<int64_t>(i)) != 0) continue;
    model.layers[i].experts = experts;
    model.layers[i].intermediate_size = inner;
  }
}

void read_folder(const JsonSection& config, const FolderLayers& layers, FolderConfig& out) {
  out.model.layers = layers.all_sliding(layers.window_if_used(4096));
  const bool renormalise = config.boolean("norm_topk_prob").value_or(false);
  read_experts(config, {.count = 128, .chosen = 8, .renormalise = renormalise}, 768, out.model);
}

// transformers renormalises here whatever norm_topk_prob says.
void read_vl_folder(const JsonSection& config, const FolderLayers& layers, FolderConfig& out) {
  out.model.layers = layers.all_full();
  read_experts(config, {.count = 60, .chosen = 4, .renormalise = true}, 1408, out.model);
}

void read_gguf(GgufKeys& keys, ModelConfig& model) {
  // The converter does not record norm_topk_prob, which all of Qwen's own models set.
  const ExpertsConfig experts{
      .count = keys.size("expert_count", kMaxExperts),
      .chosen = keys.size("expert_used_count", kMaxExperts),
      .renormalise = keys.boolean("expert_weights_norm").value_or(true),
  };
  const auto inner = keys.block_sizes("expert_feed_forward_length", kMaxIntermediateSize);
  keys.expect("expert_shared_feed_forward_length", 0);
  for (size_t i = 0; i < model.layers.size(); ++i) {
    LayerConfig& layer = model.layers[i];
    layer.experts = experts;
    layer.intermediate_size = inner ? (*inner)[i] : layer.intermediate_size / experts.chosen;
  }
}

void read_vl_gguf(GgufKeys& keys, ModelConfig& model) {
  read_gguf(keys, model);
  family::kQwen3Vl.read_gguf(keys, model);
}

}  // namespace

constexpr Family family::kQwen3Moe{
    .model_type = "qwen3_moe",
    .gguf_architecture = "qwen3moe",
    .defaults = {.vocab_size = 151936,
                 .hidden_size = 2048,
                 .intermediate_size = 6144,
                 .layers = 24,
                 .kv_heads = 4,
                 .context_length = 32768},
    .read_folder = read_folder,
    .read_gguf = read_gguf,
    .gguf_names = kGgufNames,
};

constexpr Family family::kQwen3VlMoe{
    .model_type = "qwen3_vl_moe_text",
    .other_model_type = "qwen3_vl_moe",
    .gguf_architecture = "qwen3vlmoe",
    .defaults = {.vocab_size = 151936,
                 .hidden_size = 2048,
                 .intermediate_size = 5632,
                 .layers = 24,
                 .heads = 16,
                 .kv_heads = 16,
                 .context_length = 128000},
    .rope = {.theta = 5e5, .has_axes = true},
    .read_folder = read_vl_folder,
    .read_gguf = read_vl_gguf,
    .gguf_names = kGgufNames,
};

}  // namespace triga
