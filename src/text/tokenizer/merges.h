// Which neighbouring tokens join, and in what order.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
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

struct PiecePair {
  std::string_view left;
  std::string_view right;
};

// From "left right".
PiecePair parse_piece_pair(std::string_view text);

// A list of pairs, best first. Of two equal pairs the last counts.
class ListedMerges {
 public:
  ListedMerges() = default;
  // Calls `next_pair` `count` times; its views must last until this returns. Throws unless both pieces of
  // each pair, and the two joined, are in the vocabulary.
  ListedMerges(const Vocabulary& vocabulary, size_t count, const std::function<PiecePair()>& next_pair);

  std::optional<Merge> find(TokenId left, TokenId right) const;

 private:
  struct Rule {
    TokenId left;
    TokenId right;
    TokenId result;

    bool joins(TokenId first, TokenId second) const { return left == first && right == second; }
  };

  void add_rules(const Vocabulary& vocabulary, std::span<const PiecePair> pairs);
  uint64_t hash(TokenId left, TokenId right) const;

  std::vector<Rule> rules_;  // by rank
  HashIndex index_;          // pair to rank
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
