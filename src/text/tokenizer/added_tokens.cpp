#include "text/tokenizer/added_tokens.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "text/tokenizer/unicode.h"

namespace triga::tokenization {
namespace {

// `text` is UTF-8, and not empty.
Utf8Char last_character(std::string_view text) {
  size_t begin = text.size() - 1;
  while ((text[begin] & 0xc0) == 0x80) --begin;
  return decode_utf8(text.substr(begin));
}

bool touches_word(std::string_view text, ByteRange range) {
  return (range.begin > 0 && is_word_character(last_character(text.substr(0, range.begin)).code_point)) ||
         (range.end < text.size() && is_word_character(decode_utf8(text.substr(range.end)).code_point));
}

size_t skip_white_space(std::string_view text, size_t at) {
  while (at < text.size()) {
    const Utf8Char next = decode_utf8(text.substr(at));
    if (!is_white_space(next.code_point)) break;
    at += next.size;
  }
  return at;
}

size_t skip_white_space_backwards(std::string_view text, size_t at, size_t floor) {
  while (at > floor) {
    const Utf8Char previous = last_character(text.substr(0, at));
    if (!is_white_space(previous.code_point)) break;
    at -= previous.size;
  }
  return at;
}

auto first_that_ends_after(std::span<const ByteRange> ranges, size_t offset) {
  return std::ranges::upper_bound(ranges, offset, {}, &ByteRange::end);
}

bool overlaps(std::span<const ByteRange> ranges, ByteRange range) {
  const auto first = first_that_ends_after(ranges, range.begin);
  return first != ranges.end() && first->begin < range.end;
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) {
  std::erase_if(tokens, [](const AddedToken& token) { return token.text.empty(); });
  std::ranges::sort(tokens, {}, &AddedToken::text);
  tokens_.reserve(tokens.size());
  for (AddedToken& token : tokens) {
    if (find_invalid_utf8(token.text)) {
      fail(ErrorKind::kInvalidFile, "the added token {} is not UTF-8", quote(token.text));
    }
    first_bytes_.set(static_cast<unsigned char>(token.text[0]));
    shorter_.push_back(longest_prefix(token.text));
    tokens_.push_back(std::move(token));
  }
}

int AddedTokens::longest_prefix(std::string_view text) const {
  // Every token that `text` starts with is also a prefix of the last token that sorts at or before `text`.
  const auto text_of = [](const AddedToken& token) { return std::string_view(token.text); };
  int index = static_cast<int>(std::ranges::upper_bound(tokens_, text, {}, text_of) - tokens_.begin()) - 1;
  if (index == kNone) return kNone;
  const size_t shared = std::ranges::mismatch(text, tokens_[index].text).in1 - text.begin();
  while (index != kNone && tokens_[index].text.size() > shared) index = shorter_[index];
  return index;
}

TokenId AddedTokens::find(std::string_view text) const {
  const int index = longest_prefix(text);
  return index != kNone && tokens_[index].text == text ? tokens_[index].id : kNoToken;
}

const AddedToken* AddedTokens::match(std::string_view text, size_t at,
                                     std::span<const ByteRange> literal) const {
  if (!first_bytes_[static_cast<unsigned char>(text[at])]) return nullptr;
  for (int index = longest_prefix(text.substr(at)); index != kNone; index = shorter_[index]) {
    const AddedToken& token = tokens_[index];
    if (!token.special || !overlaps(literal, {at, at + token.text.size()})) return &token;
  }
  return nullptr;
}

std::vector<Stretch> AddedTokens::split(std::string_view text, std::span<const ByteRange> literal) const {
  std::vector<Stretch> stretches;
  size_t plain_begin = 0;
  size_t stripped_to = 0;  // remembered, so that a run of white space is walked only once
  for (size_t at = 0; at < text.size();) {
    const AddedToken* token = match(text, at, literal);
    if (token == nullptr) {
      ++at;
      continue;
    }
    ByteRange range{at, at + token->text.size()};
    at = range.end;
    if (token->single_word && touches_word(text, range)) continue;
    if (token->lstrip) range.begin = skip_white_space_backwards(text, range.begin, plain_begin);
    if (token->rstrip) range.end = stripped_to = skip_white_space(text, std::max(range.end, stripped_to));

    if (plain_begin < range.begin) stretches.push_back({{plain_begin, range.begin}, kNoToken});
    stretches.push_back({range, token->id});
    plain_begin = range.end;
  }
  if (plain_begin < text.size()) stretches.push_back({{plain_begin, text.size()}, kNoToken});
  return stretches;
}

std::vector<ByteRange> clip(std::span<const ByteRange> ranges, ByteRange window) {
  std::vector<ByteRange> inside;
  for (auto range = first_that_ends_after(ranges, window.begin); range != ranges.end(); ++range) {
    if (range->begin >= window.end) break;
    const size_t begin = std::max(range->begin, window.begin);
    const size_t end = std::min(range->end, window.end);
    if (begin < end) inside.push_back({begin - window.begin, end - window.begin});
  }
  return inside;
}

}  // namespace triga::tokenization
