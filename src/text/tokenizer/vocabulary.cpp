#include "text/tokenizer/vocabulary.h"

#include "base/error.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {

static_assert(kMaxTokens <= HashIndex::kMaxPositions && kMaxTokenBytes <= UINT16_MAX &&
              kMaxTokens <= UINT32_MAX / kMaxTokenBytes);

Vocabulary::Vocabulary(size_t capacity) {
  if (capacity > kMaxTokens) {
    fail(ErrorKind::kLimitExceeded, "it has {} tokens, more than the limit of {}", capacity, kMaxTokens);
  }
  entries_.reserve(capacity);
  index_ = HashIndex(capacity);
}

void Vocabulary::add(int64_t id, std::string_view piece, TokenKind kind) {
  add_hidden(id, piece, kind);
  if (!index_.insert(index_.hash(piece), id, [&](TokenId other) { return this->piece(other) == piece; })) {
    fail(ErrorKind::kInvalidFile, "the token {} is listed twice", quote(piece));
  }
}

void Vocabulary::add_hidden(int64_t id, std::string_view piece, TokenKind kind) {
  if (id < 0) fail(ErrorKind::kInvalidFile, "the token {} has the negative id {}", quote(piece), id);
  if (static_cast<uint64_t>(id) >= kMaxTokens) {
    fail(ErrorKind::kLimitExceeded, "the token {} has the id {}, past the limit of {} tokens", quote(piece),
         id, kMaxTokens);
  }
  if (piece.size() > kMaxTokenBytes) {
    fail(ErrorKind::kLimitExceeded, "token {} has {} bytes, more than the limit of {}", id, piece.size(),
         kMaxTokenBytes);
  }
  if (this->kind(id) != TokenKind::kAbsent) {
    fail(ErrorKind::kInvalidFile, "the tokens {} and {} share the id {}", quote(this->piece(id)),
         quote(piece), id);
  }
  if (!in_range(id)) entries_.resize(id + 1);
  entries_[id] = {static_cast<uint32_t>(text_.size()), static_cast<uint16_t>(piece.size()), kind};
  text_ += piece;
}

TokenId Vocabulary::find(std::string_view piece) const {
  const auto id = index_.find(index_.hash(piece), [&](TokenId other) { return this->piece(other) == piece; });
  return id ? static_cast<TokenId>(*id) : kNoToken;
}

}  // namespace triga::tokenization
