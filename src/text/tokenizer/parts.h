// A tokenizer, whatever file it came from. The members stand in the order in which a text meets them.
#pragma once

#include <string_view>
#include <vector>

#include "base/error.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace triga::tokenization {

struct Parts {
  AddedTokens raw_tokens;
  Normalizer normalizer;
  AddedTokens normalized_tokens;
  PreTokenizer pre_tokenizer;
  BpeModel model;
  std::vector<TokenId> prefix;  // what the post-processor puts before a text
  std::vector<TokenId> suffix;  // and after it
  Decoder decoder;

  std::vector<TokenId> end_of_sequence;
  size_t max_token_bytes = 0;
};

// The parts do not know which file they came from, so this puts `source` before their errors.
template <class Read>
Parts naming_errors(std::string_view source, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", source, error.what());
  }
}

}  // namespace triga::tokenization
