#include "text/reply/tag_finder.h"

namespace triga::reply {
namespace {

enum class Match { kNo, kSoFar, kWhole };

Match match(std::string_view text, std::string_view pattern) {
  size_t at = 0;
  for (const char expected : pattern) {
    if (at == text.size()) return Match::kSoFar;
    if (expected == ' ') {
      while (at < text.size() && is_space(text[at])) ++at;
    } else if (expected == '~') {
      if (text[at] == '\n') ++at;
    } else if (text[at++] != expected) {
      return Match::kNo;
    }
  }
  return at == text.size() ? Match::kWhole : Match::kNo;
}

}  // namespace

TagFinder::TagFinder() { bytes_.reserve(kMostHeld + 1); }

std::optional<size_t> TagFinder::feed(char c, std::span<const std::string_view> patterns) {
  drop_reported();
  bytes_ += c;
  if (bytes_.size() > kMostHeld) ++released_;
  for (; released_ < bytes_.size(); ++released_) {
    bool may_match = false;
    for (size_t i = 0; i < patterns.size(); ++i) {
      const Match result = match(held(), patterns[i]);
      found_ = result == Match::kWhole;
      if (found_) return i;
      may_match |= result == Match::kSoFar;
    }
    if (may_match) break;
  }
  return std::nullopt;
}

void TagFinder::release() {
  drop_reported();
  released_ = bytes_.size();
}

void TagFinder::drop_reported() {
  bytes_.erase(0, found_ ? bytes_.size() : released_);
  released_ = 0;
  found_ = false;
}

}  // namespace triga::reply
