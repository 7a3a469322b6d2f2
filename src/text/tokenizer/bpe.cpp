#include "text/tokenizer/bpe.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/utf8.h"

namespace triga::tokenization {

std::array<TokenId, 256> find_byte_tokens(const Vocabulary& vocabulary) {
  std::array<TokenId, 256> ids{};
  for (size_t byte = 0; byte < ids.size(); ++byte)
    ids[byte] = vocabulary.find(fmt::format("<0x{:02X}>", byte));
  return ids;
}

void WordEncoder::encode(std::string_view word, bool allow_special, std::vector<TokenId>& ids) {
  allow_special_ = allow_special;
  if (model_.ignore_merges) {
    if (const TokenId id = model_.vocabulary.find(word); id != kNoToken && may_make(id)) {
      ids.push_back(id);
      return;
    }
  }
  split_into_symbols(word);
  if (symbols_.empty()) return;
  merge_symbols();
  for (int32_t at = 0; at != kNone; at = symbols_[at].next) ids.push_back(symbols_[at].id);
}

void WordEncoder::split_into_symbols(std::string_view word) {
  symbols_.clear();
  bool after_unknown = false;
  while (!word.empty()) {
    const std::string_view character = word.substr(0, decode_utf8(word).size);
    word.remove_prefix(character.size());

    const TokenId id = model_.vocabulary.find(character);
    if (id != kNoToken) add_symbol(id);
    const bool unknown = id == kNoToken && !add_byte_symbols(character);
    if (unknown && model_.unknown == kNoToken) {
      ++dropped_;
    } else if (unknown && !(after_unknown && model_.fuse_unknown)) {
      add_symbol(model_.unknown);
    }
    after_unknown = unknown;
  }
  if (!symbols_.empty()) symbols_.back().next = kNone;
}

bool WordEncoder::add_byte_symbols(std::string_view character) {
  if (!model_.byte_tokens) return false;
  const auto id_of = [&](unsigned char byte) { return (*model_.byte_tokens)[byte]; };
  if (std::ranges::find(character, kNoToken, id_of) != character.end()) return false;
  for (const char byte : character) add_symbol(id_of(byte));
  return true;
}

void WordEncoder::add_symbol(TokenId id) {
  const auto position = static_cast<int32_t>(symbols_.size());
  symbols_.push_back({id, position - 1, position + 1});
}

void WordEncoder::queue_merge_after(int32_t position) {
  if (position == kNone || symbols_[position].next == kNone) return;
  const TokenId left = symbols_[position].id;
  const TokenId right = symbols_[symbols_[position].next].id;
  const auto* listed = std::get_if<ListedMerges>(&model_.merges);
  const std::optional<Merge> merge =
      listed != nullptr ? listed->find(left, right)
                        : std::get<ScoredMerges>(model_.merges).find(model_.vocabulary, left, right, joined_);
  if (!merge || !may_make(merge->result)) return;
  queue_.push_back(
      {uint64_t{merge->rank} << 32 | static_cast<uint32_t>(position), left, right, merge->result});
  std::push_heap(queue_.begin(), queue_.end(), std::greater());
}

void WordEncoder::merge_symbols() {
  for (int32_t at = 0; at != kNone; at = symbols_[at].next) queue_merge_after(at);
  while (!queue_.empty()) {
    std::pop_heap(queue_.begin(), queue_.end(), std::greater());
    const Candidate best = queue_.back();
    queue_.pop_back();

    const auto position = static_cast<int32_t>(best.order);
    Symbol& left = symbols_[position];
    if (left.id != best.left || left.next == kNone || symbols_[left.next].id != best.right) continue;
    Symbol& right = symbols_[left.next];
    left.id = best.result;
    left.next = right.next;
    right.id = kNoToken;
    if (left.next != kNone) symbols_[left.next].previous = position;
    queue_merge_after(left.previous);
    queue_merge_after(position);
  }
}

bool WordEncoder::may_make(TokenId id) const {
  return allow_special_ || model_.vocabulary.kind(id) != TokenKind::kSpecial;
}

}  // namespace triga::tokenization
