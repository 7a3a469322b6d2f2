#include "text/tokenizer/pre_tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "text/tokenizer/byte_alphabet.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {
namespace {

using Split = PreTokenizer::Split;

bool joins_previous(Split::Behavior behavior, bool previous_matched, bool matched) {
  switch (behavior) {
    case Split::Behavior::kMergedWithPrevious: return matched && !previous_matched;
    case Split::Behavior::kMergedWithNext: return previous_matched && !matched;
    case Split::Behavior::kContiguous: return previous_matched == matched;
    default: return false;
  }
}

void split_word(const Split& split, ByteRange word, std::span<const ByteRange> matches,
                std::vector<ByteRange>& out) {
  ByteRange open{word.begin, word.begin};  // the new word that may still grow
  bool previous_matched = false;
  const auto close = [&] {
    if (open.begin < open.end) out.push_back(open);
    open.begin = open.end;
  };
  const auto add_part = [&](size_t end, bool is_match) {
    const bool matched = is_match != split.invert;
    if (!joins_previous(split.behavior, previous_matched, matched)) close();
    open.end = end;
    if (matched && split.behavior == Split::Behavior::kRemoved) open.begin = end;
    previous_matched = matched;
  };
  for (const ByteRange match : matches) {
    if (open.end < word.begin + match.begin) add_part(word.begin + match.begin, false);
    add_part(word.begin + match.end, true);
  }
  if (open.end < word.end) add_part(word.end, false);
  close();
}

void run_step(const Split& split, Words& words, Matcher& matcher) {
  std::vector<ByteRange> ranges;
  for (const ByteRange word : words.ranges) {
    split_word(split, word, matcher.find_all(split.pattern, words[word]), ranges);
  }
  words.ranges = std::move(ranges);
}

// `spell(word, starts_input, out)` appends the word's new spelling.
void respell(Words& words, auto spell) {
  words.starts_input = words.starts_input && !words.ranges.empty() && words.ranges[0].begin == 0;
  std::string text;
  text.reserve(words.text.size());
  for (ByteRange& range : words.ranges) {
    const size_t begin = text.size();
    spell(words[range], words.starts_input && begin == 0, text);
    range = {begin, text.size()};
  }
  words.text = std::move(text);
}

void run_step(const PreTokenizer::MarkSpaces& step, Words& words, Matcher&) {
  respell(words, [&](std::string_view word, bool starts_input, std::string& out) {
    const bool wants_mark =
        step.scheme == PrependScheme::kAlways || (step.scheme == PrependScheme::kFirst && starts_input);
    if (wants_mark && !word.starts_with(' ') && !word.starts_with(step.mark)) out += step.mark;
    for (const char& byte : word) out += byte == ' ' ? step.mark : std::string_view(&byte, 1);
  });
}

void run_step(PreTokenizer::MapBytes, Words& words, Matcher&) {
  respell(words, [](std::string_view word, bool, std::string& out) {
    for (const char byte : word) append_utf8(out, kCharacterOfByte[static_cast<unsigned char>(byte)]);
  });
}

}  // namespace

std::optional<PrependScheme> parse_prepend_scheme(std::string_view name) {
  if (name == "never") return PrependScheme::kNever;
  if (name == "first") return PrependScheme::kFirst;
  if (name == "always") return PrependScheme::kAlways;
  return std::nullopt;
}

void PreTokenizer::add(Step step) {
  if (steps_.size() == kMaxSteps) {
    fail(ErrorKind::kLimitExceeded, "the pre-tokenizer has more than the limit of {} steps", kMaxSteps);
  }
  // Each of these can multiply the text's size, and no tokenizer has a use for two.
  const auto same_kind = [&](const Step& other) { return other.index() == step.index(); };
  if (!std::holds_alternative<Split>(step) && std::ranges::any_of(steps_, same_kind)) {
    fail(ErrorKind::kUnsupported, "a pre-tokenizer that {} twice is not supported",
         std::holds_alternative<MapBytes>(step) ? "maps bytes (ByteLevel)"
                                                : "adds or marks spaces (Metaspace)");
  }
  steps_.push_back(std::move(step));
}

Words PreTokenizer::apply(std::string_view text, bool starts_input, Matcher& matcher) const {
  if (text.empty()) return {};
  Words words{std::string(text), {{0, text.size()}}, starts_input};
  for (const Step& step : steps_) std::visit([&](const auto& kind) { run_step(kind, words, matcher); }, step);
  return words;
}

}  // namespace triga::tokenization
