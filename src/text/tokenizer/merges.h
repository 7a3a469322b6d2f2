// Which neighbouring tokens join, and in what order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/tokenizer/hash_index.h"
#include "text/tokenizer/vocabulary.h"

namespace triga::tokenization {

struct Merge {
  uint32_t rank;  // the lowest goes first
  TokenId result;
};

// A list of pairs, best first.
class ListedMerges {
 public:
  // `capacity` bounds the calls to add().
  explicit ListedMerges(size_t capacity = 0);

  // Throws unless both pieces, and the two joined, are in the vocabulary. Of two equal pairs the last counts.
  void add(const Vocabulary& vocabulary, std::string_view left, std::string_view right);
  // From "left right".
  void add(const Vocabulary& vocabulary, std::string_view pair);

  std::optional<Merge> find(TokenId left, TokenId right) const;

 private:
  struct Rule {
    TokenId left;
    TokenId right;
    TokenId result;
  };

  uint64_t hash(TokenId left, TokenId right) const;

  std::vector<Rule> rules_;  // by rank
  HashIndex index_;          // pair to rank
  std::string joined_;       // scratch for add()
};

// SentencePiece lists no pairs: any two tokens join if the result is a token, the highest score first.
class ScoredMerges {
 public:
  explicit ScoredMerges(size_t tokens) : ranks_(tokens, kNever) {}

  // Lets merging make this token. `score` is not NaN.
  void allow(TokenId id, float score);

  // `joined` is scratch.
  std::optional<Merge> find(const Vocabulary& vocabulary, TokenId left, TokenId right,
                            std::string& joined) const;

 private:
  static constexpr uint32_t kNever = ~0U;

  std::vector<uint32_t> ranks_;  // by id
};

using Merges = std::variant<ListedMerges, ScoredMerges>;

}  // namespace triga::tokenization
