#include "text/grammar/text_language.h"

#include <array>
#include <string_view>

namespace triga::grammar {
namespace {

using Edge = Automaton::Edge;

// For each state, the characters to the nearest accepting one, or kNoLimit.
std::vector<uint32_t> distances_to_end(const Automaton& automaton, Budget& budget) {
  std::vector<std::vector<uint32_t>> sources(automaton.size());
  std::vector<uint32_t> distances(automaton.size(), kNoLimit);
  std::vector<uint32_t> queue;
  for (uint32_t state = 0; state < automaton.size(); ++state) {
    budget.spend(16 + 4 * automaton.edges(state).size());
    for (const Edge& edge : automaton.edges(state)) sources[edge.target].push_back(state);
    if (automaton.accepts(state)) {
      distances[state] = 0;
      queue.push_back(state);
    }
  }
  for (size_t i = 0; i < queue.size(); ++i) {
    for (const uint32_t source : sources[queue[i]]) {
      if (distances[source] != kNoLimit) continue;
      distances[source] = distances[queue[i]] + 1;
      queue.push_back(source);
    }
  }
  return distances;
}

// Adds the states that the alphabet leads to. Returns whether each of its characters leads to one.
bool add_targets(const Automaton& automaton, uint32_t state, const CharSet& alphabet,
                 std::vector<uint32_t>& targets) {
  bool covered = true;
  for (const CharRange range : alphabet.ranges()) {
    char32_t next = range.first;
    for (const Edge& edge : automaton.edges_from(state, range.first)) {
      if (edge.first > range.last) break;
      covered &= edge.first <= next;
      next = edge.last + 1;
      if (std::ranges::find(targets, edge.target) == targets.end()) targets.push_back(edge.target);
    }
    covered &= next > range.last;
  }
  return covered;
}

}  // namespace

TextLanguage::TextLanguage(const Automaton& automaton, CountRange length, Spelling spelling, Budget& budget)
    : length_(length), spelling_(spelling), excess_(distances_to_end(automaton, budget)) {
  for (uint32_t state = 0; state < automaton.size(); ++state) {
    automaton_.add_state(automaton.accepts(state));
    if (excess_[state] != kNoLimit) farthest_end_ = std::max(farthest_end_, excess_[state]);
    for (const Edge& edge : automaton.edges(state)) {
      if (excess_[edge.target] != kNoLimit) automaton_.add_edge(state, edge);
    }
  }
  if (length_.least <= excess_[0]) length_.least = 0;  // no accepted text is shorter
  if (!length.empty()) add_rows_for_least_length(budget);
}

void TextLanguage::add_rows_for_least_length(Budget& budget) {
  const size_t states = automaton_.size();
  for (bool changed = true; changed && last_row_ < length_.least; ++last_row_) {
    const size_t previous = last_row_ * states;
    changed = false;
    for (uint32_t state = 0; state < states; ++state) {
      budget.spend(2 + automaton_.edges(state).size());
      uint32_t least = kNoLimit;
      for (const Edge& edge : automaton_.edges(state))
        least = std::min(least, excess_[previous + edge.target]);
      changed |= least != excess_[previous + state];
      excess_.push_back(least);
    }
  }
}

bool TextLanguage::is_viable(uint32_t state, uint32_t length) const {
  const uint32_t missing = length_.least - std::min(length_.least, length);
  const uint32_t excess = excess_[size_t{std::min(missing, last_row_)} * automaton_.size() + state];
  return excess != kNoLimit && uint64_t{length} + missing + excess <= length_.most;
}

uint32_t TextLanguage::longer(uint32_t length) const {
  return length_.most == kNoLimit && length >= length_.least ? length : length + 1;
}

bool TextLanguage::may_end(const TextPosition& at) const {
  return at.phase == TextPosition::kBetween && automaton_.accepts(at.state) && at.length >= length_.least;
}

TextPosition TextLanguage::generalized(TextPosition at, size_t bytes) const {
  if (at.length + bytes + farthest_end_ <= length_.most) at.length = std::min(at.length, length_.least);
  return at;
}

bool TextLanguage::takes_any(const TextPosition& at, char32_t first, char32_t last) const {
  if (first > last) return false;
  for (const Edge& edge : automaton_.edges_from(at.state, first)) {
    if (edge.first > last) break;
    if (is_viable(edge.target, longer(at.length))) return true;
  }
  return false;
}

// Whether some character can be written as a \u escape, or a pair of them, that starts with these digits.
bool TextLanguage::takes_any_escaped(const TextPosition& at, uint32_t bits, uint32_t digits) const {
  const uint32_t open_bits = 4 * ((digits <= 4 ? 4 : 8) - digits);
  const char32_t first = (bits << open_bits) & 0xffff;
  const char32_t last = first + (1U << open_bits) - 1;
  if (digits > 4) {
    const char32_t high = (bits << open_bits) >> 16;
    const CharRange low = {std::max(first, kFirstLowSurrogate), std::min(last, kLastSurrogate)};
    return low.first <= low.last &&
           takes_any(at, join_surrogates(high, low.first), join_surrogates(high, low.last));
  }
  const CharRange high = {std::max(first, kFirstSurrogate), std::min<char32_t>(last, kFirstLowSurrogate - 1)};
  return takes_any(at, first, std::min<char32_t>(last, 0x1f)) ||
         takes_any(at, std::max<char32_t>(first, 0x7f), last) ||
         (high.first <= high.last && takes_any(at, join_surrogates(high.first, kFirstLowSurrogate),
                                               join_surrogates(high.last, kLastSurrogate)));
}

std::optional<TextPosition> TextLanguage::take(const TextPosition& at, char32_t character) const {
  if (!takes_any(at, character, character)) return std::nullopt;
  return TextPosition{automaton_.edges_from(at.state, character)[0].target, longer(at.length)};
}

std::optional<TextPosition> TextLanguage::step(const TextPosition& at, uint8_t byte, ByteRun& alike) const {
  if (at.phase == TextPosition::kEscape) {
    alike.keep(byte, byte);
    return step_escape(at, byte);
  }
  if (at.phase == TextPosition::kBetween) {
    if (alike.split(byte, 0, 0x7f)) return step_ascii(at, byte, alike);
    if (!takes_any(at, 0x80, kLastCharacter) || !alike.split(byte, 0xc2, 0xf4)) return std::nullopt;
  } else if (!alike.split(byte, 0x80, 0xbf)) {
    return std::nullopt;
  }
  if (at.phase == TextPosition::kUtf8Tail) {
    TextPosition next = at;
    if (--next.bytes == 0) next.phase = TextPosition::kBetween;
    return next;
  }
  alike.keep(byte, byte);
  return step_utf8(at, byte);
}

std::optional<TextPosition> TextLanguage::step_ascii(const TextPosition& at, uint8_t byte,
                                                     ByteRun& alike) const {
  if (spelling_ == Spelling::kJsonString) {
    if (alike.split(byte, 0, 0x1f) || alike.split(byte, '"', '"')) return std::nullopt;
    if (alike.split(byte, '\\', '\\')) {
      const auto takes = [&](char32_t character) { return takes_any(at, character, character); };
      if (!takes('"') && !takes('\\') && !takes('/') && !takes_any_escaped(at, 0, 0)) return std::nullopt;
      return TextPosition{at.state, at.length, 0, TextPosition::kEscape, 1};
    }
  }
  for (const Edge& edge : automaton_.edges(at.state)) {
    alike.split(byte, edge.first, edge.last);
    if (edge.last >= byte) break;
  }
  return take(at, byte);
}

std::optional<TextPosition> TextLanguage::step_utf8(const TextPosition& at, uint8_t byte) const {
  constexpr std::array<char32_t, 4> kLeastWithTail = {0, 0x80, 0x800, 0x10000};  // less would be overlong
  const bool is_lead = at.phase == TextPosition::kBetween;
  const auto tail = static_cast<uint16_t>(is_lead ? 1 + (byte >= 0xe0) + (byte >= 0xf0) : at.bytes - 1);
  const uint32_t open_bits = 6 * tail;
  const char32_t base = is_lead ? (byte & (0x3fU >> tail)) << open_bits
                                : (at.bits >> (open_bits + 6) << 6 | (byte & 0x3fU)) << open_bits;
  const char32_t first = std::max<char32_t>(base, is_lead ? kLeastWithTail[tail] : at.bits);
  const char32_t last = base + (1U << open_bits) - 1;
  if (!takes_any(at, first, last)) return std::nullopt;
  const Edge& edge = automaton_.edges_from(at.state, first)[0];
  if (edge.first > base || edge.last < last || first != base) {
    return TextPosition{at.state, at.length, first, TextPosition::kUtf8, tail};
  }
  return TextPosition{edge.target, longer(at.length), 0,
                      tail == 0 ? TextPosition::kBetween : TextPosition::kUtf8Tail, tail};
}

std::optional<TextPosition> TextLanguage::step_escape(const TextPosition& at, uint8_t byte) const {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  constexpr std::string_view kPair = R"(\uXXXX\uXXXX)";
  if (const size_t letter = kLetters.find(static_cast<char>(byte));
      at.bytes == 1 && letter < kLetters.size()) {
    return take(at, kMeanings[letter]);
  }
  TextPosition next = at;
  ++next.bytes;
  if (kPair[at.bytes] == 'X') {
    if (hex_value(byte) < 0) return std::nullopt;
    next.bits = at.bits * 16 + hex_value(byte);
  } else if (static_cast<char>(byte) != kPair[at.bytes]) {
    return std::nullopt;
  }
  const auto digits = static_cast<uint32_t>(std::ranges::count(kPair.substr(0, next.bytes), 'X'));
  if (!takes_any_escaped(at, next.bits, digits)) return std::nullopt;
  if (digits == 8) return take(at, join_surrogates(next.bits >> 16, next.bits & 0xffff));
  if (digits == 4 && (next.bits < kFirstSurrogate || next.bits > kLastSurrogate)) return take(at, next.bits);
  return next;
}

TextLanguage::Reach TextLanguage::reach(const TextPosition& at, const WordForm& form,
                                        uint32_t horizon) const {
  constexpr size_t kMostStates = 32;  // beyond it, trying the tokens is cheaper
  if (at.phase != TextPosition::kBetween) return {};
  std::vector<uint32_t> states = {at.state};
  std::vector<uint32_t> previous;
  uint32_t length = at.length;
  bool covered = true;
  for (uint32_t characters = 0; characters < horizon; ++characters) {
    if (characters <= 1 || states != previous) {
      previous.swap(states);
      states.clear();
      for (const uint32_t state : previous) {
        covered &= add_targets(automaton_, state, characters == 0 ? form.first : form.rest, states);
        if (states.size() > kMostStates) return {characters, false};
      }
    }
    length = longer(length);
    const auto viable =
        std::ranges::count_if(states, [&](uint32_t state) { return is_viable(state, length); });
    if (!covered || viable < std::ssize(states)) return {characters, viable == 0};
  }
  return {horizon, false};
}

}  // namespace triga::grammar
