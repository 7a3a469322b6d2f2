// A GGUF file only names its pre-tokenizer. This is what each name stands for in the model's tokenizer.json.
#pragma once

#include <array>
#include <string_view>

namespace triga::tokenization {

struct GgufPreset {
  std::string_view names;                  // separated by spaces
  std::array<std::string_view, 5> splits;  // patterns, applied in turn; the unused ones are empty
  bool nfc = false;
  bool ignore_merges = false;
  bool adds_bos = false;  // where the file does not say
};

// Throws kUnsupported for an unknown name.
const GgufPreset& find_gguf_preset(std::string_view name);

}  // namespace triga::tokenization
