#include "text/grammar/token_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/utf8.h"
#include "text/tokenizer/tokenizer.h"

namespace triga::grammar {
namespace {

constexpr size_t kMaskedLengths = 16;  // few tokens are longer

// A token goes to the first that it fits. They follow the classes that patterns use most.
std::vector<WordForm> slice_forms() {
  const CharSet lower = {{'a', 'z'}};
  const CharSet upper = {{'A', 'Z'}};
  const CharSet letters = lower | upper;
  const CharSet space = {{' ', ' '}};
  const CharSet visible = {{'!', '!'}, {'#', '['}, {']', '~'}};
  const CharSet wide = ~(any_white_space() | CharSet{{0, 0x7f}, {kFirstSurrogate, kLastSurrogate}});
  // The commonest letters of the commonest scripts. All of them would be 650 ranges to check at each token.
  const CharSet scripts =
      letters | CharSet{{0xc0, 0xd6},     {0xd8, 0xf6},     {0xf8, 0x2c1},    {0x3a3, 0x3f5},
                        {0x400, 0x481},   {0x5d0, 0x5ea},   {0x620, 0x64a},   {0x1e00, 0x1f15},
                        {0x3041, 0x3096}, {0x30a1, 0x30fa}, {0x4e00, 0x9fef}, {0xac00, 0xd7a3}};
  const CharSet all = wide | visible | space;
  return {{lower, lower},
          {upper, lower},
          {letters, letters},
          {space, lower},
          {space, letters},
          {visible, letters},
          {visible | space, visible},
          {scripts, scripts},
          {space, scripts},
          {wide | letters, wide | letters},
          {all, all}};
}

class SliceChooser {
 public:
  explicit SliceChooser(const std::vector<WordForm>& forms) : forms_(forms) {
    for (char32_t character = 0; character < ascii_.size(); ++character) {
      ascii_[character] = {holders(character, true), holders(character, false)};
    }
  }

  // The slice, which is forms.size() for the rest, and the token's characters.
  std::pair<size_t, uint8_t> choose(std::string_view bytes) const {
    uint32_t candidates = UINT32_MAX;
    size_t characters = 0;
    for (; !bytes.empty(); ++characters) {
      const Utf8Char next = decode_utf8(bytes);
      if (next.status != Utf8Char::kValid) return {forms_.size(), UINT8_MAX};
      const bool is_first = characters == 0;
      candidates &=
          next.size == 1 ? ascii_[next.code_point][is_first ? 0 : 1] : holders(next.code_point, is_first);
      bytes.remove_prefix(next.size);
    }
    if (candidates == 0 || characters >= UINT8_MAX) return {forms_.size(), UINT8_MAX};
    return {std::countr_zero(candidates), characters};
  }

 private:
  // A bit for each form that can have the character there.
  uint32_t holders(char32_t character, bool is_first) const {
    uint32_t bits = 0;
    for (size_t i = 0; i < forms_.size(); ++i) {
      bits |= uint32_t{(is_first ? forms_[i].first : forms_[i].rest).contains(character)} << i;
    }
    return bits;
  }

  const std::vector<WordForm>& forms_;
  std::array<std::array<uint32_t, 2>, 128> ascii_{};  // holders(), first and later
};

}  // namespace

TokenSlice::TokenSlice(std::optional<WordForm> form, std::vector<Entry> entries, size_t mask_words)
    : form_(std::move(form)) {
  for (const Entry& entry : entries) longest_ = std::max<uint32_t>(longest_, entry.characters);
  if (form_) build_masks(entries, mask_words);
  std::ranges::sort(entries, {}, &Entry::bytes);
  build_trie(entries);
}

void TokenSlice::build_trie(std::span<const Entry> sorted) {
  std::vector<size_t> path;  // the nodes of the previous token
  const auto close_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) {
      trie_[path.back()].after_subtree = static_cast<uint32_t>(trie_.size());
    }
  };
  std::string_view previous;
  for (const Entry& entry : sorted) {
    const size_t shared = std::ranges::mismatch(previous, entry.bytes).in1 - previous.begin();
    close_to(std::min(shared, entry.bytes.size() - 1));
    for (size_t depth = path.size(); depth < entry.bytes.size(); ++depth) {
      path.push_back(trie_.size());
      trie_.push_back(
          {0, kNoTokenHere, static_cast<uint16_t>(depth), static_cast<uint8_t>(entry.bytes[depth]), 0});
    }
    trie_.back().token = entry.id;
    for (const size_t node : path) trie_[node].longest = std::max(trie_[node].longest, entry.characters);
    previous = entry.bytes;
  }
  close_to(0);
  trie_.shrink_to_fit();
}

void TokenSlice::build_masks(std::span<const Entry> entries, size_t mask_words) {
  masks_.assign(kMaskedLengths, std::vector<uint64_t>(mask_words));
  long_tokens_.resize(std::max<size_t>(longest_, kMaskedLengths) - kMaskedLengths);
  for (const Entry& entry : entries) {
    const size_t index = entry.characters - 1;
    if (index < kMaskedLengths) {
      allow(masks_[index], entry.id);
    } else {
      long_tokens_[index - kMaskedLengths].push_back(entry.id);
    }
  }
  for (size_t i = 1; i < kMaskedLengths; ++i) {
    for (size_t word = 0; word < mask_words; ++word) masks_[i][word] |= masks_[i - 1][word];
  }
}

void TokenSlice::allow_up_to(uint32_t characters, std::span<uint64_t> mask) const {
  if (characters == 0) return;
  const std::vector<uint64_t>& ready = masks_[std::min<size_t>(characters, kMaskedLengths) - 1];
  for (size_t word = 0; word < mask.size(); ++word) mask[word] |= ready[word];
  for (size_t i = 0; i < long_tokens_.size() && kMaskedLengths + i < characters; ++i) {
    for (const TokenId id : long_tokens_[i]) allow(mask, id);
  }
}

TokenTable::TokenTable(std::span<const std::string> bytes_of_token) {
  for (const std::string& token : bytes_of_token) {
    if (token.size() <= kMaxTokenBytes) {
      text_ += token;
      most_bytes_ = std::max(most_bytes_, token.size());
    }
    offsets_.push_back(text_.size());
  }
  const std::vector<WordForm> forms = slice_forms();
  std::vector<std::vector<TokenSlice::Entry>> entries(forms.size() + 1);
  const SliceChooser chooser(forms);
  for (TokenId id = 0; id < std::ssize(bytes_of_token); ++id) {
    if (bytes(id).empty()) continue;
    const auto [slice, characters] = chooser.choose(bytes(id));
    entries[slice].push_back({bytes(id), id, characters});
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].empty()) continue;
    slices_.emplace_back(i < forms.size() ? std::optional(forms[i]) : std::nullopt, std::move(entries[i]),
                         mask_words());
  }
}

std::string_view TokenTable::bytes(TokenId id) const {
  if (id < 0 || static_cast<size_t>(id) >= size()) return {};
  return std::string_view(text_).substr(offsets_[id], offsets_[id + 1] - offsets_[id]);
}

std::shared_ptr<const TokenTable> make_token_table(const Tokenizer& tokenizer) {
  std::vector<std::string> bytes_of_token(tokenizer.size());
  for (TokenId id = 0; id < std::ssize(bytes_of_token); ++id) {
    if (!tokenizer.is_special(id)) bytes_of_token[id] = tokenizer.token_bytes(id);
  }
  return std::make_shared<const TokenTable>(bytes_of_token);
}

}  // namespace triga::grammar
