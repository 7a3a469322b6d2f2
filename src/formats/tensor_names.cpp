#include "formats/tensor_names.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <utility>

#include "base/error.h"

namespace triga {
namespace {

constexpr std::string_view kGgufBlock = "blk.";

// The first that fits counts.
constexpr auto kFolderModules = std::to_array<Renaming>({
    // The text model of one that also sees, as versions of transformers have saved it.
    {"model.language_model.", "model."},
    {"language_model.model.", "model."},
    {"language_model.lm_head.", "lm_head."},
    {"language_model.", "model."},
    // A model saved without its head.
    {"embed_tokens.", "model.embed_tokens."},
    {"layers.", "model.layers."},
    {"norm.", "model.norm."},
    {"embedding_norm.", "model.embedding_norm."},
});

constexpr auto kGgufModules = std::to_array<Renaming>({
    {"token_embd.", "model.embed_tokens."},
    {"token_embd_norm.", "model.embedding_norm."},  // LFM2's, which comes last despite both names
    {"output_norm.", "model.norm."},
    {"output.", "lm_head."},
});

constexpr auto kGgufLayerModules = std::to_array<Renaming>({
    {"attn_norm.", "input_layernorm."},
    {"attn_qkv.", "self_attn.qkv_proj."},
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

}  // namespace

std::optional<std::string> renamed(std::string_view name, std::span<const Renaming> renamings) {
  for (const auto& [from, to] : renamings) {
    if (name.starts_with(from)) return std::string(to).append(name.substr(from.size()));
  }
  return std::nullopt;
}

std::string key_for_folder_name(std::string_view name) {
  return renamed(name, kFolderModules).value_or(std::string(name));
}

std::string key_for_gguf_name(std::string_view name, const Family& family, const ModelConfig& config) {
  const std::optional<size_t> block = gguf_block_of(name);
  if (!block) return renamed(name, kGgufModules).value_or(std::string(name));

  const std::string_view module = name.substr(name.find('.', kGgufBlock.size()) + 1);
  const bool is_recurrent = *block < config.layers.size() && config.layers[*block].mixer != Mixer::kAttention;
  std::optional<std::string> key = is_recurrent ? renamed(module, family.gguf_recurrent_names) : std::nullopt;
  if (!key) key = renamed(module, family.gguf_names);
  if (!key) key = renamed(module, kGgufLayerModules);
  return key ? fmt::format("model.layers.{}.{}", *block, *key) : std::string(name);
}

std::optional<size_t> gguf_block_of(std::string_view name) {
  if (!name.starts_with(kGgufBlock)) return std::nullopt;
  size_t block = 0;
  const char* end = name.data() + name.size();
  const auto [after, error] = std::from_chars(name.data() + kGgufBlock.size(), end, block);
  return error == std::errc() && after != end && *after == '.' ? std::optional(block) : std::nullopt;
}

TensorMap key_tensors(std::string_view source, std::vector<Tensor> tensors,
                      const std::function<std::string(std::string_view)>& key_for) {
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
