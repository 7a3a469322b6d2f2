// Ids and their pieces. A piece is a token as the file spells it, such as "Ġthe", "▁the" or "<0x0A>".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/hash_index.h"
#include "triga/token.h"

namespace triga::tokenization {

constexpr TokenId kNoToken = -1;

enum class TokenKind : uint8_t {
  kAbsent,    // a gap in the ids, or padding
  kOrdinary,  // made by merging
  kAdded,     // matched whole in the text, so its piece is never in the byte-level alphabet
  kSpecial,   // as kAdded, but a control token: a chat message cannot make it, and decoding can skip it
};

class Vocabulary {
 public:
  // `capacity` bounds the calls to add().
  explicit Vocabulary(size_t capacity = 0);

  // Throws if the id or the piece is taken, or is past a limit.
  void add(int64_t id, std::string_view piece, TokenKind kind);
  // As add(), for a token that find(), and so merging, must not see.
  void add_hidden(int64_t id, std::string_view piece, TokenKind kind);
  void set_kind(TokenId id, TokenKind kind) { entries_[id].kind = kind; }

  TokenId find(std::string_view piece) const;  // or kNoToken

  // Any id may be asked for: one that has no token is kAbsent, with an empty piece.
  TokenKind kind(int64_t id) const { return in_range(id) ? entries_[id].kind : TokenKind::kAbsent; }
  std::string_view piece(TokenId id) const {
    return in_range(id) ? std::string_view(&text_[entries_[id].offset], entries_[id].size) : "";
  }

  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    uint32_t offset = 0;  // in text_
    uint16_t size = 0;
    TokenKind kind = TokenKind::kAbsent;
  };

  bool in_range(int64_t id) const { return static_cast<uint64_t>(id) < entries_.size(); }

  std::string text_;            // all pieces, joined
  std::vector<Entry> entries_;  // by id
  HashIndex index_;             // piece to id
};

}  // namespace triga::tokenization
