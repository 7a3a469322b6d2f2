// SmolVLA. The sizes come from its backbone's config.json, and the expert's follow from those.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/limits.h"
#include "formats/policy/policy_reader.h"
#include "formats/towers/vision.h"

namespace triga {
namespace {

constexpr auto kSmolVlaKeys = std::to_array<std::string_view>(
    {"resize_imgs_with_padding", "adapt_to_pi_aloha", "use_delta_joint_actions_aloha", "num_steps",
     "use_cache", "vlm_model_name", "load_vlm_weights", "add_image_special_tokens", "attention_mode",
     "prefix_length", "pad_language_to", "num_expert_layers", "num_vlm_layers", "self_attn_every_n_layers",
     "expert_width_multiplier"});

constexpr auto kSmolVlaVision = std::to_array<Renaming>({
    {"vlm_with_expert.vlm.model.vision_model.", ""},
    {"vlm_with_expert.vlm.model.connector.modality_projection.proj.", "projection."},
});
constexpr auto kSmolVlaBackbone = std::to_array<Renaming>({
    {"vlm_with_expert.vlm.model.text_model.", ""},
    {"vlm_with_expert.vlm.lm_head.", kTiedHead},
});
constexpr auto kSmolVlaExpert = std::to_array<Renaming>({{"vlm_with_expert.lm_expert.", ""}});
constexpr auto kSmolVlaUnused = std::to_array<std::string_view>({
    "vlm_with_expert.vlm.model.text_model.norm.",
    "vlm_with_expert.lm_expert.lm_head.",
});

// 0 where the config has 0 or less, which turns the setting off.
size_t read_layer_count(const JsonSection& file, std::string_view key, int64_t usual) {
  const int64_t count = file.integer(key).value_or(usual);
  return count <= 0 ? 0 : checked_size(file.file(), key, count, kMaxLayers);
}

void expect_name(const JsonSection& section, std::string_view key, std::string_view usual) {
  if (const std::string_view name = section.string(key).value_or(usual); name != usual) {
    fail(ErrorKind::kUnsupported, "{}: {} is {}, and Triga runs SmolVLA only with {}", section.file(),
         section.path_of(key), quote(name), quote(usual));
  }
}

JsonSection open_smolvlm_config(const std::filesystem::path& backbone) {
  JsonSection config = JsonSection::open(backbone / "config.json");
  if (const std::string_view type = config.string("model_type").value_or("");
      type != "smolvlm" && type != "idefics3") {
    fail(ErrorKind::kUnsupported, "{}: model_type is {}, and SmolVLA's backbone is a SmolVLM", config.file(),
         quote(type));
  }
  return config;
}

// With the defaults of transformers' LlamaConfig.
StackShape read_smolvlm_text(const JsonSection& text) {
  expect_name(text, "model_type", "llama");
  expect_name(text, "hidden_act", "silu");
  expect_switch(text, "attention_bias", false);
  expect_switch(text, "mlp_bias", false);
  StackShape stack{
      .hidden = text.size("hidden_size", kMaxHiddenSize).value_or(4096),
      .inner = text.size("intermediate_size", kMaxIntermediateSize).value_or(11008),
      .layers = text.size("num_hidden_layers", kMaxLayers).value_or(32),
      .heads = text.size("num_attention_heads", kMaxHeads).value_or(32),
      .epsilon = static_cast<float>(text.number("rms_norm_eps", kEpsilonRange).value_or(1e-6)),
  };
  stack.kv_heads = text.size("num_key_value_heads", kMaxHeads).value_or(stack.heads);
  stack.head_dim = text.size("head_dim", kMaxHeadDim).value_or(stack.hidden / stack.heads);
  return stack;
}

StackShape read_smolvla_expert(const JsonSection& file, const StackShape& backbone) {
  StackShape expert = backbone;
  const double multiplier = file.number("expert_width_multiplier", kMultiplierRange).value_or(0.75);
  expert.hidden =
      checked_size(file.file(), "the width that expert_width_multiplier gives",
                   static_cast<int64_t>(static_cast<double>(backbone.hidden) * multiplier), kMaxHiddenSize);
  expert.inner = round_up(4 * (2 * expert.hidden / 3), 256);
  if (const size_t layers = read_layer_count(file, "num_expert_layers", -1)) expert.layers = layers;
  if (backbone.layers % expert.layers != 0) {
    fail(ErrorKind::kInvalidFile,
         "{}: num_expert_layers is {}, which does not divide the backbone's {} layers", file.file(),
         expert.layers, backbone.layers);
  }
  return expert;
}

void read_smolvla_network(const JsonSection& file, const std::filesystem::path& backbone,
                          PolicyCheckpoint& policy) {
  expect_switch(file, "use_delta_joint_actions_aloha", false);
  expect_switch(file, "use_cache", true);
  PolicyConfig& config = policy.config;
  const bool crosses =
      file.string("attention_mode").value_or("cross_attn").find("cross") != std::string_view::npos;
  config.family = SmolVlaConfig{
      .self_attention_period = crosses ? read_layer_count(file, "self_attn_every_n_layers", 2) : 1,
      .marks_images = file.boolean("add_image_special_tokens").value_or(false),
      .empty_cameras = read_empty_cameras(file),
      .adapts_to_aloha = file.boolean("adapt_to_pi_aloha").value_or(false),
  };

  const JsonSection smolvlm = open_smolvlm_config(backbone);
  config.vision = read_smolvlm_encoder(smolvlm);
  if (const size_t side = read_view_side(file, "resize_imgs_with_padding", 512);
      side != config.vision.image_size) {
    fail(ErrorKind::kUnsupported,
         "{}: resize_imgs_with_padding gives a side of {}, and Triga runs the tower only at the {} of {}",
         file.file(), side, config.vision.image_size, smolvlm.file());
  }
  const JsonSection text = smolvlm.section("text_config");
  config.vocab_size = text.size("vocab_size", kMaxVocabSize).value_or(32000);
  config.backbone = read_smolvlm_text(text);
  if (const size_t kept = read_layer_count(file, "num_vlm_layers", 16))
    config.backbone.layers = std::min(kept, config.backbone.layers);
  config.expert = read_smolvla_expert(file, config.backbone);
}

std::string_view smolvla_backbone_name(const JsonSection& file) {
  const std::string_view name =
      file.string("vlm_model_name").value_or("HuggingFaceTB/SmolVLM2-500M-Video-Instruct");
  if (name.empty()) fail(ErrorKind::kInvalidFile, "{}: vlm_model_name is empty", file.file());
  return name;
}

}  // namespace

const PolicyReader& smolvla_reader() {
  static constexpr PolicyReader kReader{
      .type = "smolvla",
      .keys = kSmolVlaKeys,
      .flow_steps_key = "num_steps",
      .activation = "silu",
      .vision = kSmolVlaVision,
      .backbone = kSmolVlaBackbone,
      .expert = kSmolVlaExpert,
      .unused = kSmolVlaUnused,
      .backbone_name = smolvla_backbone_name,
      .read_network = read_smolvla_network,
  };
  return kReader;
}

}  // namespace triga
