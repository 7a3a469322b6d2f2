#include "text/tokenizer/gguf_presets.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace triga::tokenization {
namespace {

constexpr std::string_view kDigit = R"(\p{N})";

constexpr std::string_view kCl100kWords =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kQwen2Words = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                         R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kQwen35Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kO200kWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kTekkenWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kDeepSeek3Words =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
    R"(| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kBloomWords = R"( ?[^(\s|.,!?…。，、।۔،)]+)";

constexpr std::array kPresets = std::to_array<GgufPreset>({
    {.names = "gpt-2 phi-2", .splits = {kGpt2Words}},
    {.names = "mpt olmo", .splits = {kGpt2Words}, .nfc = true},
    {.names = "smollm starcoder refact", .splits = {kDigit, kGpt2Words}},
    {.names = "command-r", .splits = {kDigit, kGpt2Words}, .nfc = true},
    {.names = "llama-bpe llama3 llama-v3 lfm2",
     .splits = {kCl100kWords},
     .ignore_merges = true,
     .adds_bos = true},
    {.names = "glm4", .splits = {kCl100kWords}, .ignore_merges = true},
    {.names = "dbrx smaug-bpe", .splits = {kCl100kWords}},
    {.names = "qwen2 deepseek-r1-qwen", .splits = {kQwen2Words}, .nfc = true},
    // Its reference ids in llama.cpp are without NFC. Newer files ask for NFC in a key of their own.
    {.names = "qwen35", .splits = {kQwen35Words}},
    {.names = "stablelm2", .splits = {kQwen2Words}},
    {.names = "gpt-4o llama4", .splits = {kO200kWords}},
    {.names = "tekken pixtral", .splits = {kTekkenWords}, .ignore_merges = true, .adds_bos = true},
    {.names = "deepseek-v3",
     .splits = {R"(\p{N}{1,3})", R"([\u4e00-\u9fa5\u3040-\u30ff]+)", kDeepSeek3Words}},
    {.names = "deepseek-coder",
     .splits = {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", R"([\u0800-\u9fa5\uac00-\ud7ff]+)", kDigit}},
    {.names = "falcon", .splits = {R"([\p{P}$+<=>^`|~]+)", kGpt2Words, "[0-9]{3}"}},
    {.names = "bloom poro-chat", .splits = {kBloomWords}},
    {.names = "viking", .splits = {kBloomWords, kDigit}},
});

}  // namespace

const GgufPreset& find_gguf_preset(std::string_view name) {
  std::string known;
  for (const GgufPreset& preset : kPresets) {
    for (std::string_view rest = preset.names; !rest.empty();) {
      const std::string_view candidate = rest.substr(0, rest.find(' '));
      if (candidate == name) return preset;
      known.append(known.empty() ? "" : ", ").append(candidate);
      rest.remove_prefix(std::min(rest.size(), candidate.size() + 1));
    }
  }
  fail(ErrorKind::kUnsupported, "the pre-tokenizer {} (tokenizer.ggml.pre) is not supported. Triga knows {}.",
       quote(name), known);
}

}  // namespace triga::tokenization
