// A tokenizer.json small enough to follow by hand, in parts that a test can replace.
#pragma once

#include <string>
#include <vector>

#include <fmt/core.h>

#include "text/tokenizer/tokenizer.h"

namespace triga::test {

using Ids = std::vector<TokenId>;

enum SampleId : TokenId {
  kUnk,
  kBos,
  kEos,
  kMark,
  kA,
  kB,
  kAb,
  kMarkAb,
  kLess,
  kS,
  kGreater,
  kLessS,
  kF0,
  k9F,
  kA6,
  k99,
  kThink
};

// In Llama 2's style. The byte tokens spell 🦙, and the merges can spell <s>.
struct Sample {
  std::string type = R"("BPE")";
  std::string vocab = R"({"<unk>": 0, "<s>": 1, "</s>": 2, "▁": 3, "a": 4, "b": 5, "ab": 6, "▁ab": 7, "<": 8,
      "s": 9, ">": 10, "<s": 11, "<0xF0>": 12, "<0x9F>": 13, "<0xA6>": 14, "<0x99>": 15})";
  std::string merges = R"(["a b", "▁ ab", "< s", "<s >"])";
  std::string model_options = R"("byte_fallback": true, "unk_token": "<unk>")";
  std::string added_tokens = R"([{"id": 1, "content": "<s>", "special": true},
      {"id": 2, "content": "</s>", "special": true}, {"id": 16, "content": "<think>", "normalized": false}])";
  std::string normalizer = "null";
  std::string pre_tokenizer = R"({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"})";
  std::string post_processor = R"({"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [1]}},
      "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]})";
  std::string decoder = R"({"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})";

  std::string json() const {
    return fmt::format(R"({{"model": {{"type": {}, "vocab": {}, "merges": {}, {}}}, "added_tokens": {},
        "normalizer": {}, "pre_tokenizer": {}, "post_processor": {}, "decoder": {}}})",
                       type, vocab, merges, model_options, added_tokens, normalizer, pre_tokenizer,
                       post_processor, decoder);
  }

  Tokenizer load() const { return Tokenizer::from_json(json(), "tokenizer.json"); }
};

inline std::string repeat(std::string_view text, size_t times) {
  std::string repeated;
  for (size_t i = 0; i < times; ++i) repeated += text;
  return repeated;
}

inline std::string split_on(std::string_view regex) {
  return fmt::format(R"({{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": "{}"}}}})", regex);
}

// `count` times the same step.
inline std::string sequence(std::string_view key, const std::string& step, size_t count) {
  return fmt::format(R"({{"type": "Sequence", "{}": [{}{}]}})", key, repeat(step + ",", count - 1), step);
}

}  // namespace triga::test
