#include "formats/family.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace triga {
namespace {

constexpr std::array kFamilies = {
    Family{
        .model_type = "llama",
        .gguf_architecture = "llama",
        .vocab_size = 32000,
        .intermediate_size = 11008,
        .context_length = 2048,
        .gguf_interleaves_rope = true,
    },
    Family{
        .model_type = "qwen2",
        .gguf_architecture = "qwen2",
        .vocab_size = 151936,
        .intermediate_size = 22016,
        .kv_heads = 32,
        .context_length = 32768,
        .window = 4096,
        .first_window_layer = 28,
        .always_has_qkv_bias = true,
    },
    Family{
        .model_type = "qwen3",
        .gguf_architecture = "qwen3",
        .vocab_size = 151936,
        .intermediate_size = 22016,
        .kv_heads = 32,
        .head_dim = 128,
        .context_length = 32768,
        .window = 4096,
        .first_window_layer = 28,
    },
};

}  // namespace

const Family& find_family(std::string_view file, std::string_view Family::* key, std::string_view name,
                          std::span<const std::string> runnable) {
  std::string known;
  for (const Family& family : kFamilies) {
    if (!runnable.empty() && std::ranges::find(runnable, family.model_type) == runnable.end()) continue;
    if (family.*key == name) return family;
    known.append(known.empty() ? "" : ", ").append(family.*key);
  }
  fail(ErrorKind::kUnsupported, "{}: the architecture {} is not one that Triga runs. It runs: {}.", file,
       quote(name), known);
}

}  // namespace triga
