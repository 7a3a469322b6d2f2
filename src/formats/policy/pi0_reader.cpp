// pi0. Its config only names variants whose sizes are in LeRobot's code, so we take those from the tensors.
#include "base/error.h"
#include "formats/limits.h"
#include "formats/policy/policy_reader.h"

namespace triga {
namespace {

constexpr size_t kPaliGemmaTowerHeads = 16;  // which no shape shows

constexpr auto kPi0Keys = std::to_array<std::string_view>(
    {"paligemma_variant", "action_expert_variant", "num_inference_steps", "time_sampling_",
     "image_resolution", "use_relative_actions", "relative_exclude_joints", "action_feature_names",
     "text_tokenizer_name"});

// As versions of transformers and of openpi have saved them.
constexpr auto kPi0Vision = std::to_array<Renaming>({
    {"paligemma_with_expert.paligemma.model.vision_tower.vision_model.", ""},
    {"paligemma_with_expert.paligemma.model.vision_tower.", ""},
    {"paligemma_with_expert.paligemma.model.multi_modal_projector.linear.", "projection."},
});
constexpr auto kPi0Backbone = std::to_array<Renaming>({
    {"paligemma_with_expert.paligemma.model.language_model.", ""},
    {"paligemma_with_expert.paligemma.lm_head.", kTiedHead},
});
constexpr auto kPi0Expert = std::to_array<Renaming>({
    {"paligemma_with_expert.gemma_expert.model.", ""},
    {"time_mlp_", "action_time_mlp_"},
});
constexpr auto kPi0Unused = std::to_array<std::string_view>({
    "paligemma_with_expert.paligemma.model.language_model.norm.",
    "paligemma_with_expert.gemma_expert.lm_head.",
});

// One of a part of the policy. The network checks all shapes against the sizes that these give.
struct ShapedPart {
  const Checkpoint& part;
  std::string_view name;

  size_t axis(std::string_view key, size_t index, size_t limit) const {
    const auto found = part.tensors.find(key);
    if (found == part.tensors.end())
      fail(ErrorKind::kInvalidFile, "{} has no tensor for {} of pi0's {}", part.name, key, name);
    const Tensor& tensor = found->second;
    const size_t size = index < tensor.shape.size() ? tensor.shape[index] : 0;
    return checked_size(part.name, fmt::format("axis {} of {}", index, quote(tensor.name)),
                        static_cast<int64_t>(size), limit);
  }

  size_t layers(std::string_view stack) const {
    size_t count = 0;
    while (part.tensors.contains(fmt::format("{}.{}.self_attn.q_proj.weight", stack, count))) ++count;
    return checked_size(part.name, fmt::format("the number of layers in pi0's {}", name),
                        static_cast<int64_t>(count), kMaxLayers);
  }
};

// Every variant has one KV head.
StackShape measure_gemma(const ShapedPart& gemma) {
  const size_t head_dim = gemma.axis("layers.0.self_attn.k_proj.weight", 0, kMaxHeadDim);
  return {.hidden = gemma.axis("layers.0.mlp.up_proj.weight", 1, kMaxHiddenSize),
          .inner = gemma.axis("layers.0.mlp.up_proj.weight", 0, kMaxIntermediateSize),
          .layers = gemma.layers("layers"),
          .heads = gemma.axis("layers.0.self_attn.q_proj.weight", 0, kMaxHeads * head_dim) / head_dim,
          .kv_heads = 1,
          .head_dim = head_dim,
          .epsilon = 1e-6F};
}

void read_pi0_network(const JsonSection& file, const std::filesystem::path& /*backbone*/,
                      PolicyCheckpoint& policy) {
  if (file.has("proj_width")) {
    fail(ErrorKind::kUnsupported,
         "{} has proj_width, so it is of LeRobot's first port of pi0, which LeRobot has since replaced and "
         "Triga does not run",
         file.file());
  }
  PolicyConfig& config = policy.config;
  config.family = Pi0Config{};
  const ShapedPart tower{policy.vision, "tower"};
  config.vision = {.hidden = tower.axis("embeddings.patch_embedding.weight", 0, kMaxHiddenSize),
                   .inner = tower.axis("encoder.layers.0.mlp.fc1.weight", 0, kMaxIntermediateSize),
                   .heads = kPaliGemmaTowerHeads,
                   .layers = tower.layers("encoder.layers"),
                   .patch = tower.axis("embeddings.patch_embedding.weight", 3, kMaxPatchSize),
                   .image_size = read_view_side(file, "image_resolution", 224),
                   .merge = 1};
  const ShapedPart backbone{policy.backbone, "backbone"};
  config.vocab_size = backbone.axis("embed_tokens.weight", 0, kMaxVocabSize);
  config.backbone = measure_gemma(backbone);
  config.expert = measure_gemma({policy.expert, "expert"});
  if (config.expert.layers != config.backbone.layers || config.expert.head_dim != config.backbone.head_dim) {
    fail(ErrorKind::kInvalidFile,
         "{}: pi0's expert has {} layers with heads of {}, and so cannot read its backbone's {} with heads "
         "of {}",
         policy.expert.name, config.expert.layers, config.expert.head_dim, config.backbone.layers,
         config.backbone.head_dim);
  }
}

}  // namespace

const PolicyReader& pi0_reader() {
  static constexpr PolicyReader kReader{
      .type = "pi0",
      .keys = kPi0Keys,
      .flow_steps_key = "num_inference_steps",
      .pads_absent_features = true,
      .activation = "gelu_pytorch_tanh",
      .norm_offset = 1,
      .vision = kPi0Vision,
      .backbone = kPi0Backbone,
      .expert = kPi0Expert,
      .unused = kPi0Unused,
      .read_network = read_pi0_network,
  };
  return kReader;
}

}  // namespace triga
