#include "text/tokenizer/vocabulary.h"

#include "base/error.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {

static_assert(kMaxTokens <= HashIndex::kMaxPositions && kMaxTokenBytes <= UINT16_MAX &&
              kMaxTokens <= UINT32_MAX / kMaxTokenBytes);

Vocabulary::Vocabulary(size_t count) {
  if (count > kMaxTokens) {
    fail(ErrorKind::kLimitExceeded, "it has {} tokens, more than the limit of {}", count, kMaxTokens);
  }
  entries_.reserve(count);
}

void Vocabulary::add(int64_t id, std::string_view piece, TokenKind kind) {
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

void Vocabulary::build_index() {
  index_ = HashIndex(size());
  const auto hash_of = [&](TokenId id) { return index_.hash(piece(id)); };
  index_.for_each_prefetched(size(), hash_of, [&](TokenId id, uint64_t hash) {
    if (kind(id) == TokenKind::kAbsent) return;
    if (!index_.insert(hash, id, [&](TokenId other) { return piece(other) == piece(id); })) {
      fail(ErrorKind::kInvalidFile, "the token {} is listed twice", quote(piece(id)));
    }
  });
}

void Vocabulary::find_all(std::span<const std::string_view> pieces, std::span<TokenId> ids) const {
  // A lookup reads a slot, then an entry, then its text. Each pass fetches what the next one needs.
  const auto hash_of = [&](size_t i) { return index_.hash(pieces[i]); };
  index_.for_each_prefetched(pieces.size(), hash_of, [&](size_t i, uint64_t hash) {
    const auto likely = index_.find(hash, [](TokenId) { return true; });
    ids[i] = likely ? static_cast<TokenId>(*likely) : kNoToken;
    if (likely) __builtin_prefetch(&entries_[*likely]);
  });
  for (const TokenId id : ids) __builtin_prefetch(piece(id).data());
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (piece(ids[i]) != pieces[i]) ids[i] = find(pieces[i]);
  }
}

TokenId Vocabulary::find(std::string_view piece) const {
  const auto id = index_.find(index_.hash(piece), [&](TokenId other) { return this->piece(other) == piece; });
  return id ? static_cast<TokenId>(*id) : kNoToken;
}

}  // namespace triga::tokenization
