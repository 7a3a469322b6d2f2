#include "text/tokenizer/merges.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {

static_assert(kMaxMerges <= HashIndex::kMaxPositions);

constexpr size_t kPairsPerBatch = 64;

PiecePair parse_piece_pair(std::string_view text) {
  const size_t space = text.find(' ', 1);
  if (space == std::string_view::npos) {
    fail(ErrorKind::kInvalidFile, "the merge {} is not two tokens with a space between them", quote(text));
  }
  return {text.substr(0, space), text.substr(space + 1)};
}

ListedMerges::ListedMerges(const Vocabulary& vocabulary, size_t count,
                           const std::function<PiecePair()>& next_pair) {
  if (count > kMaxMerges) {
    fail(ErrorKind::kLimitExceeded, "it has {} merges, more than the limit of {}", count, kMaxMerges);
  }
  rules_.reserve(count);
  std::array<PiecePair, kPairsPerBatch> storage;
  while (rules_.size() < count) {
    const auto batch = std::span(storage).first(std::min(storage.size(), count - rules_.size()));
    for (PiecePair& pair : batch) pair = next_pair();
    add_rules(vocabulary, batch);
  }

  index_ = HashIndex(count);
  const auto hash_of = [&](size_t rank) { return hash(rules_[rank].left, rules_[rank].right); };
  index_.for_each_prefetched(count, hash_of, [&](size_t rank, uint64_t pair_hash) {
    index_.insert(pair_hash, rank,
                  [&](size_t other) { return rules_[other].joins(rules_[rank].left, rules_[rank].right); });
  });
}

void ListedMerges::add_rules(const Vocabulary& vocabulary, std::span<const PiecePair> pairs) {
  size_t bytes = 0;
  for (const auto& [left, right] : pairs) bytes += left.size() + right.size();
  std::vector<char> joined(bytes);

  std::array<std::string_view, 3 * kPairsPerBatch> pieces;  // each pair's left, right and result
  std::array<TokenId, 3 * kPairsPerBatch> ids;
  size_t count = 0;
  char* end = joined.data();
  for (const auto& [left, right] : pairs) {
    char* const begin = end;
    end = std::ranges::copy(right, std::ranges::copy(left, begin).out).out;
    for (const std::string_view piece : {left, right, std::string_view(begin, end)}) pieces[count++] = piece;
  }
  vocabulary.find_all(std::span(pieces).first(count), std::span(ids).first(count));

  for (size_t i = 0; i < count; ++i) {
    if (ids[i] != kNoToken) continue;
    fail(ErrorKind::kInvalidFile, "the merge of {} and {} needs the token {}, which the vocabulary lacks",
         quote(pairs[i / 3].left), quote(pairs[i / 3].right), quote(pieces[i]));
  }
  for (size_t i = 0; i < count; i += 3) rules_.push_back({ids[i], ids[i + 1], ids[i + 2]});
}

std::optional<Merge> ListedMerges::find(TokenId left, TokenId right) const {
  const auto rank =
      index_.find(hash(left, right), [&](uint32_t at) { return rules_[at].joins(left, right); });
  if (!rank) return std::nullopt;
  return Merge{*rank, rules_[*rank].result};
}

uint64_t ListedMerges::hash(TokenId left, TokenId right) const {
  return index_.hash(static_cast<uint64_t>(left) << 32 | static_cast<uint64_t>(right));
}

void ScoredMerges::allow(TokenId id, float score) {
  // A float's bits grow with its magnitude, and the sign is the top one. Adding 0 turns -0 into +0.
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  ranks_[id] = score < 0 ? bits : 0x7fffffffU - bits;
}

std::optional<Merge> ScoredMerges::find(const Vocabulary& vocabulary, TokenId left, TokenId right,
                                        std::string& joined) const {
  const TokenId id = vocabulary.find(joined.assign(vocabulary.piece(left)).append(vocabulary.piece(right)));
  if (id == kNoToken || ranks_[id] == kNever) return std::nullopt;
  return Merge{ranks_[id], id};
}

}  // namespace triga::tokenization
