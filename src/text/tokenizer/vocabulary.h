// Ids and their pieces. A piece is a token as the file spells it, such as "Ġthe", "▁the" or "<0x0A>".
#pragma once

#include <cstdint>
#include <span>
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
  // Makes room for `count` tokens. Throws if that is past the limit.
  explicit Vocabulary(size_t count = 0);

  // Throws if the id is taken, or it or the piece is past a limit.
  void add(int64_t id, std::string_view piece, TokenKind kind);
  void set_kind(TokenId id, TokenKind kind) { entries_[id].kind = kind; }
  // Lets find(), and so merging, see the tokens added so far. Throws if two have the same piece.
  void build_index();

  TokenId find(std::string_view piece) const;  // or kNoToken
  // The same for many pieces, and several times faster.
  void find_all(std::span<const std::string_view> pieces, std::span<TokenId> ids) const;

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
