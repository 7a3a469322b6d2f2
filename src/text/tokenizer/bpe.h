// Byte-pair encoding of one word, in O(n log n).
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/merges.h"
#include "text/tokenizer/vocabulary.h"

namespace triga::tokenization {

struct BpeModel {
  Vocabulary vocabulary;
  Merges merges;
  bool ignore_merges = false;  // a word that is a token is taken whole

  // A character that is no token becomes byte tokens, else `unknown`, else nothing.
  std::optional<std::array<TokenId, 256>> byte_tokens;
  TokenId unknown = kNoToken;
  bool fuse_unknown = false;  // one `unknown` for a run of such characters
};

// The ids of "<0x00>" to "<0xFF>", or kNoToken.
std::array<TokenId, 256> find_byte_tokens(const Vocabulary& vocabulary);

// Holds scratch memory, so each encode has its own.
class WordEncoder {
 public:
  explicit WordEncoder(const BpeModel& model) : model_(model) {}

  // Appends to `ids`. `word` is UTF-8. Unless `allow_special`, merging never makes a special token.
  void encode(std::string_view word, bool allow_special, std::vector<TokenId>& ids);

  // How many characters the vocabulary had no way to write.
  size_t dropped() const { return dropped_; }

 private:
  static constexpr int32_t kNone = -1;

  // A node of a linked list. Its id is kNoToken once it is merged into the one before.
  struct Symbol {
    TokenId id;
    int32_t previous;
    int32_t next;
  };

  // Stale, and skipped, if either symbol has changed since it was queued.
  struct Candidate {
    uint64_t order;  // the rank, then the left symbol's position
    TokenId left;
    TokenId right;
    TokenId result;

    bool operator>(const Candidate& other) const { return order > other.order; }
  };

  void split_into_symbols(std::string_view word);
  bool add_byte_symbols(std::string_view character);
  void add_symbol(TokenId id);
  void queue_merge_after(int32_t position);
  void merge_symbols();
  bool may_make(TokenId id) const;

  const BpeModel& model_;
  bool allow_special_ = true;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> queue_;  // a min-heap
  std::string joined_;
  size_t dropped_ = 0;
};

}  // namespace triga::tokenization
