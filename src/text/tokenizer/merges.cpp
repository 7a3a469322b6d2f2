#include "text/tokenizer/merges.h"

#include <bit>

#include "base/error.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {

static_assert(kMaxMerges <= HashIndex::kMaxPositions);

ListedMerges::ListedMerges(size_t capacity) {
  if (capacity > kMaxMerges) {
    fail(ErrorKind::kLimitExceeded, "it has {} merges, more than the limit of {}", capacity, kMaxMerges);
  }
  rules_.reserve(capacity);
  index_ = HashIndex(capacity);
}

void ListedMerges::add(const Vocabulary& vocabulary, std::string_view left, std::string_view right) {
  const auto id_of = [&](std::string_view piece) {
    const TokenId id = vocabulary.find(piece);
    if (id == kNoToken) {
      fail(ErrorKind::kInvalidFile, "the merge of {} and {} needs the token {}, which the vocabulary lacks",
           quote(left), quote(right), quote(piece));
    }
    return id;
  };
  const Rule rule{id_of(left), id_of(right), id_of(joined_.assign(left).append(right))};
  index_.insert(hash(rule.left, rule.right), rules_.size(), [&](uint32_t rank) {
    return rules_[rank].left == rule.left && rules_[rank].right == rule.right;
  });
  rules_.push_back(rule);
}

void ListedMerges::add(const Vocabulary& vocabulary, std::string_view pair) {
  const size_t space = pair.find(' ', 1);
  if (space == std::string_view::npos) {
    fail(ErrorKind::kInvalidFile, "the merge {} is not two tokens with a space between them", quote(pair));
  }
  add(vocabulary, pair.substr(0, space), pair.substr(space + 1));
}

std::optional<Merge> ListedMerges::find(TokenId left, TokenId right) const {
  const auto rank = index_.find(
      hash(left, right), [&](uint32_t at) { return rules_[at].left == left && rules_[at].right == right; });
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
