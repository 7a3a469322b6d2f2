#include "formats/tensor_names.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/error.h"

namespace triga {
namespace {

// Of a name's start, up to "weight" or "bias".
struct Renaming {
  std::string_view from;
  std::string_view to;
};

// A model saved without its head has no "model." before its names.
constexpr auto kBareModules = std::to_array<Renaming>({
    {"embed_tokens.", "model.embed_tokens."},
    {"layers.", "model.layers."},
    {"norm.", "model.norm."},
});

constexpr auto kGgufModules = std::to_array<Renaming>({
    {"token_embd.", "model.embed_tokens."},
    {"output_norm.", "model.norm."},
    {"output.", "lm_head."},
});

constexpr auto kGgufLayerModules = std::to_array<Renaming>({
    {"attn_norm.", "input_layernorm."},
    {"attn_q.", "self_attn.q_proj."},
    {"attn_k.", "self_attn.k_proj."},
    {"attn_v.", "self_attn.v_proj."},
    {"attn_q_norm.", "self_attn.q_norm."},
    {"attn_k_norm.", "self_attn.k_norm."},
    {"attn_output.", "self_attn.o_proj."},
    {"ffn_norm.", "post_attention_layernorm."},
    {"ffn_gate.", "mlp.gate_proj."},
    {"ffn_up.", "mlp.up_proj."},
    {"ffn_down.", "mlp.down_proj."},
});

std::optional<std::string> renamed(std::string_view name, std::span<const Renaming> renamings) {
  for (const auto& [from, to] : renamings) {
    if (name.starts_with(from)) return std::string(to).append(name.substr(from.size()));
  }
  return std::nullopt;
}

}  // namespace

std::string key_for_folder_name(std::string_view name) {
  return renamed(name, kBareModules).value_or(std::string(name));
}

std::string key_for_gguf_name(std::string_view name) {
  constexpr std::string_view kLayer = "blk.";
  const size_t dot = name.find('.', kLayer.size());
  if (name.starts_with(kLayer) && dot != std::string_view::npos) {
    if (const std::optional<std::string> rest = renamed(name.substr(dot + 1), kGgufLayerModules)) {
      return fmt::format("model.layers.{}.{}", name.substr(kLayer.size(), dot - kLayer.size()), *rest);
    }
  }
  return renamed(name, kGgufModules).value_or(std::string(name));
}

TensorMap key_tensors(std::string_view source, std::vector<Tensor> tensors,
                      std::string (*key_for)(std::string_view)) {
  TensorMap map;
  for (Tensor& tensor : tensors) {
    const auto [entry, is_new] = map.try_emplace(key_for(tensor.name));
    if (!is_new) {
      fail(ErrorKind::kInvalidFile, "{} holds one tensor twice, as {} and as {}", source,
           quote(entry->second.name), quote(tensor.name));
    }
    entry->second = std::move(tensor);
  }
  return map;
}

void complete_embeddings(std::string_view source, TensorMap& tensors, bool tied) {
  const auto embedding = tensors.find(kEmbeddingKey);
  const auto head = tensors.find(kHeadKey);
  if (embedding == tensors.end()) {
    if (!tied || head == tensors.end()) {
      fail(ErrorKind::kInvalidFile, "{} has no token embedding ({})", source, kEmbeddingKey);
    }
    tensors.emplace(kEmbeddingKey, head->second);
  } else if (head == tensors.end()) {
    if (!tied) {
      fail(ErrorKind::kInvalidFile,
           "{} has no {}, and its config does not set tie_word_embeddings, so it cannot predict tokens",
           source, kHeadKey);
    }
    tensors.emplace(kHeadKey, embedding->second);
  }
}

}  // namespace triga
