// Tokens that are found whole in the text, before it is split into words.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_range.h"
#include "text/tokenizer/vocabulary.h"

namespace triga::tokenization {

struct AddedToken {
  std::string text;
  TokenId id = kNoToken;
  bool special = false;
  bool single_word = false;  // matches only where no word character touches it
  bool lstrip = false;       // swallows the white space before it
  bool rstrip = false;       // and after it
};

// A stretch of text: one added token, or with kNoToken what lies between two.
struct Stretch {
  ByteRange range;
  TokenId id;
};

class AddedTokens {
 public:
  AddedTokens() = default;
  // Empty tokens are left out. Throws if one is not UTF-8.
  explicit AddedTokens(std::vector<AddedToken> tokens);

  // Takes the leftmost token, and of those the longest. A special one that overlaps `literal` is passed over.
  std::vector<Stretch> split(std::string_view text, std::span<const ByteRange> literal) const;

  TokenId find(std::string_view text) const;  // or kNoToken

 private:
  static constexpr int kNone = -1;

  // The index of the longest token that `text` starts with, or kNone.
  int longest_prefix(std::string_view text) const;
  const AddedToken* match(std::string_view text, size_t at, std::span<const ByteRange> literal) const;

  std::vector<AddedToken> tokens_;  // sorted by text
  std::vector<int> shorter_;        // for each token, the longest other one that it starts with, or kNone
  std::bitset<256> first_bytes_;
};

// The parts of `ranges` that lie within `window`, as offsets from its start. Empty ones are left out.
std::vector<ByteRange> clip(std::span<const ByteRange> ranges, ByteRange window);

}  // namespace triga::tokenization
