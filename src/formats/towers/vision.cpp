#include "formats/towers/vision.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "formats/limits.h"
#include "formats/tensor_names.h"

namespace triga {
namespace {

constexpr auto kSmolVlmModules = std::to_array<Renaming>({
    {"model.vision_model.", ""},
    {"model.connector.modality_projection.proj.", "projection."},
});
constexpr auto kSmolVlmTextModules = std::to_array<Renaming>({{"model.text_model.", "model."}});

// As versions of transformers have saved them.
constexpr auto kGemma3Modules = std::to_array<Renaming>({
    {"vision_tower.vision_model.", ""},
    {"vision_tower.", ""},
    {"multi_modal_projector.", ""},
    {"model.vision_tower.vision_model.", ""},
    {"model.vision_tower.", ""},
    {"model.multi_modal_projector.", ""},
});

constexpr auto kQwen3Modules = std::to_array<Renaming>({{"model.visual.", ""}, {"visual.", ""}});

constexpr auto kVisionWrappers = std::to_array<Wrapper>({
    {"idefics3", "llama", kSmolVlmModules, kSmolVlmTextModules, read_smolvlm_folder},
    {"smolvlm", "llama", kSmolVlmModules, kSmolVlmTextModules, read_smolvlm_folder},
    {"gemma3", "", kGemma3Modules, {}, read_gemma3_vision_folder},
    {"qwen3_vl", "", kQwen3Modules, {}, read_qwen3_vision_folder},
    {"qwen3_vl_moe", "", kQwen3Modules, {}, read_qwen3_vision_folder},
    {"qwen3_5", "", kQwen3Modules, {}, read_qwen3_vision_folder},
});

constexpr auto kSiglipGgufModules = std::to_array<Renaming>({
    {"v.patch_embd.", "embeddings.patch_embedding."},
    {"v.position_embd.", "embeddings.position_embedding."},
    {"v.post_ln.", "post_layernorm."},
});

constexpr auto kSiglipGgufBlock = std::to_array<Renaming>({
    {"ln1.", "layer_norm1."},
    {"attn_q.", "self_attn.q_proj."},
    {"attn_k.", "self_attn.k_proj."},
    {"attn_v.", "self_attn.v_proj."},
    {"attn_out.", "self_attn.out_proj."},
    {"ln2.", "layer_norm2."},
});

}  // namespace

std::span<const Wrapper> vision_wrappers() { return kVisionWrappers; }

bool has_token(const GgufFile& model, std::string_view token) {
  const auto tokens = model.strings("tokenizer.ggml.tokens");
  return tokens && std::ranges::find(*tokens, token) != tokens->end();
}

void key_mmproj_tensors(const GgufFile& mmproj, std::span<const Renaming> modules, std::string_view blocks,
                        std::span<const Renaming> block_modules, Tower& tower) {
  constexpr std::string_view kVision = "v.";
  tower.tensors = key_tensors(tower.name, mmproj.tensors(), [&](std::string_view name) {
    const auto block = name.starts_with(kVision) ? gguf_block_of(name.substr(kVision.size())) : std::nullopt;
    if (!block) return renamed(name, modules).value_or(std::string(name));
    const std::string_view module = name.substr(name.find('.', std::string_view("v.blk.").size()) + 1);
    const std::optional<std::string> key = renamed(module, block_modules);
    return key ? fmt::format("{}{}.{}", blocks, *block, *key) : std::string(name);
  });
}

void key_siglip_tensors(const GgufFile& mmproj, const VisionConfig& vision, std::span<const Renaming> modules,
                        Tower& tower) {
  // Early converters gave the MLP's two matrices each other's names. Like llama.cpp, we tell by the shape.
  const bool is_swapped =
      vision.inner != vision.hidden && std::ranges::any_of(mmproj.tensors(), [&](const Tensor& tensor) {
        return tensor.name == "v.blk.0.ffn_down.weight" && tensor.columns() == vision.hidden;
      });
  std::vector<Renaming> block(kSiglipGgufBlock.begin(), kSiglipGgufBlock.end());
  block.push_back({is_swapped ? "ffn_down." : "ffn_up.", "mlp.fc1."});
  block.push_back({is_swapped ? "ffn_up." : "ffn_down.", "mlp.fc2."});
  std::vector<Renaming> all(kSiglipGgufModules.begin(), kSiglipGgufModules.end());
  all.insert(all.end(), modules.begin(), modules.end());
  key_mmproj_tensors(mmproj, all, "encoder.layers.", block, tower);
}

VisionConfig read_siglip(const JsonSection& section, VisionConfig usual) {
  VisionConfig vision = std::move(usual);
  vision.hidden = section.size("hidden_size", kMaxHiddenSize).value_or(vision.hidden);
  vision.inner = section.size("intermediate_size", kMaxIntermediateSize).value_or(vision.inner);
  vision.heads = section.size("num_attention_heads", kMaxHeads).value_or(vision.heads);
  vision.layers = section.size("num_hidden_layers", kMaxLayers).value_or(vision.layers);
  vision.epsilon =
      static_cast<float>(section.number("layer_norm_eps", kEpsilonRange).value_or(vision.epsilon));
  if (const auto activation = section.string("hidden_act")) vision.activation = *activation;
  vision.patch = section.size("patch_size", kMaxPatchSize).value_or(vision.patch);
  vision.image_size = section.size("image_size", kMaxTileSize).value_or(vision.image_size);
  return vision;
}

std::array<float, 3> checked_channels(std::string_view file, std::string_view key,
                                      std::span<const float> values, Interval range) {
  if (values.size() != 1 && values.size() != 3) {
    fail(ErrorKind::kInvalidFile, "{}: {} has {} values, for the 3 channels of an image", file, key,
         values.size());
  }
  std::array<float, 3> channels{};
  for (size_t i = 0; i < channels.size(); ++i)
    channels[i] = static_cast<float>(checked_number(file, key, values[i % values.size()], range));
  return channels;
}

void check_vision(std::string_view file, const VisionConfig& vision) {
  if (vision.hidden % vision.heads != 0) {
    fail(ErrorKind::kInvalidFile, "{}: the encoder's width of {} cannot be shared out among {} heads", file,
         vision.hidden, vision.heads);
  }
  checked_size(file, "the size of the encoder's heads", static_cast<int64_t>(vision.hidden / vision.heads),
               kMaxHeadDim);
  const size_t side = vision.patches_a_side();
  checked_size(file, "the number of patches in the encoder's image", static_cast<int64_t>(side * side),
               kMaxPatches);
  const bool sees_squares = !std::holds_alternative<Qwen3VisionConfig>(vision.family);
  if (sees_squares && side % vision.merge != 0) {
    fail(ErrorKind::kUnsupported, "{}: a row of {} patches cannot be merged {} at a time", file, side,
         vision.merge);
  }
}

size_t checked_root(std::string_view file, std::string_view key, size_t value) {
  const auto root = static_cast<size_t>(std::sqrt(static_cast<double>(value)));
  if (root * root != value)
    fail(ErrorKind::kUnsupported, "{}: {} is {}, which is no square", file, key, value);
  return root;
}

}  // namespace triga
