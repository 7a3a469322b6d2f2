// Qwen2, Qwen2.5 and the dense Qwen3, whose later layers may have a window, and the text model of Qwen3-VL.
#include <utility>

#include "formats/family.h"
#include "formats/folder_config.h"
#include "formats/folder_layers.h"
#include "formats/gguf_keys.h"

namespace triga {
namespace {

void read_qwen3(const JsonSection& config, const FolderLayers& layers, FolderConfig& out) {
  const size_t window = layers.window_if_used(4096);
  const int64_t first = config.integer("max_window_layers").value_or(28);
  out.model.layers =
      layers.some_sliding(window, [&](size_t i) { return window != 0 && std::cmp_greater_equal(i, first); });
}

void read_qwen2(const JsonSection& config, const FolderLayers& layers, FolderConfig& out) {
  read_qwen3(config, layers, out);
  out.qkv_bias = true;  // whatever attention_bias says
  out.output_bias = false;
}

void read_qwen3_vl(const JsonSection& /*config*/, const FolderLayers& layers, FolderConfig& out) {
  out.model.layers = layers.all_full();
}

void read_qwen3_vl_gguf(GgufKeys& keys, ModelConfig& /*model*/) {
  keys.ignore("n_deepstack_layers");  // it is read with the mmproj file
}

}  // namespace

constexpr Family family::kQwen2{
    .model_type = "qwen2",
    .gguf_architecture = "qwen2",
    .defaults = {.vocab_size = 151936, .intermediate_size = 22016, .kv_heads = 32, .context_length = 32768},
    .read_folder = read_qwen2,
};

constexpr Family family::kQwen3{
    .model_type = "qwen3",
    .gguf_architecture = "qwen3",
    .defaults = {.vocab_size = 151936,
                 .intermediate_size = 22016,
                 .kv_heads = 32,
                 .head_dim = 128,
                 .context_length = 32768},
    .read_folder = read_qwen3,
};

constexpr Family family::kQwen3Vl{
    .model_type = "qwen3_vl_text",
    .other_model_type = "qwen3_vl",
    .gguf_architecture = "qwen3vl",
    .defaults = {.vocab_size = 151936,
                 .intermediate_size = 22016,
                 .kv_heads = 32,
                 .head_dim = 128,
                 .context_length = 128000},
    .rope = {.theta = 5e5, .has_axes = true},
    .read_folder = read_qwen3_vl,
    .read_gguf = read_qwen3_vl_gguf,
};

}  // namespace triga
