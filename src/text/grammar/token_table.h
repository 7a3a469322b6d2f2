// A vocabulary, cut into slices by the characters that its tokens use. Inside a string nearly every token is
// allowed, and a whole slice is then taken from a ready mask. What is left is found by walking a trie.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/text_language.h"

namespace triga::grammar {

constexpr size_t kMaxTokenBytes = 1024;  // a longer token is never allowed
constexpr TokenId kNoTokenHere = -1;

inline void allow(std::span<uint64_t> mask, TokenId id) {
  mask[static_cast<size_t>(id) / 64] |= uint64_t{1} << (static_cast<size_t>(id) % 64);
}

// Nodes are stored in preorder. Two tokens with the same bytes end in two sibling nodes.
struct TrieNode {
  uint32_t after_subtree;
  TokenId token;
  uint16_t depth;  // the bytes before this one
  uint8_t byte;
  uint8_t longest;  // the most characters in a token of the subtree, up to 255
};

class TokenSlice {
 public:
  struct Entry {
    std::string_view bytes;
    TokenId id;
    uint8_t characters;  // up to 255
  };

  TokenSlice(std::optional<WordForm> form, std::vector<Entry> entries, size_t mask_words);

  // What all its tokens have. Absent for the slice of the tokens that fit no other.
  const std::optional<WordForm>& form() const { return form_; }
  std::span<const TrieNode> trie() const { return trie_; }
  uint32_t longest() const { return longest_; }

  // Sets the bits of the tokens with at most so many characters. Only for a slice with a form.
  void allow_up_to(uint32_t characters, std::span<uint64_t> mask) const;

 private:
  void build_trie(std::span<const Entry> sorted);
  void build_masks(std::span<const Entry> entries, size_t mask_words);

  std::optional<WordForm> form_;
  std::vector<TrieNode> trie_;
  uint32_t longest_ = 0;
  std::vector<std::vector<uint64_t>> masks_;       // [i]: the tokens of at most i + 1 characters
  std::vector<std::vector<TokenId>> long_tokens_;  // [i]: those of exactly masks_.size() + i + 1
};

class TokenTable {
 public:
  // A token with no bytes matches only by its id.
  explicit TokenTable(std::span<const std::string> bytes_of_token);

  size_t size() const { return offsets_.size() - 1; }
  size_t mask_words() const { return (size() + 63) / 64; }
  size_t most_bytes() const { return most_bytes_; }  // in one token
  std::string_view bytes(TokenId id) const;
  const std::vector<TokenSlice>& slices() const { return slices_; }

 private:
  std::string text_;
  std::vector<size_t> offsets_ = {0};  // [tokens + 1], into text_
  size_t most_bytes_ = 0;
  std::vector<TokenSlice> slices_;
};

}  // namespace triga::grammar
