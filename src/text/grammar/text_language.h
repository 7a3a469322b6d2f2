// The texts that an automaton accepts within bounds on their length, read a byte at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "text/grammar/automaton.h"

namespace triga::grammar {

struct CountRange {
  uint32_t least = 0;
  uint32_t most = kNoLimit;

  bool empty() const { return least > most; }
  bool contains(size_t count) const { return count >= least && count <= most; }
  CountRange operator&(CountRange other) const {
    return {std::max(least, other.least), std::min(most, other.most)};
  }
};

// Bytes around one that was read, all of which would have had the same effect.
struct ByteRun {
  uint8_t first = 0;
  uint8_t last = 255;

  void keep(char32_t from, char32_t to) {
    first = static_cast<uint8_t>(std::max<char32_t>(first, from));
    last = static_cast<uint8_t>(std::min<char32_t>(last, to));
  }
  // Keeps the bytes that are inside [from, to], below it or above it, as `byte` is. Returns whether inside.
  bool split(uint8_t byte, char32_t from, char32_t to) {
    if (byte < from) {
      keep(0, from - 1);
    } else if (byte > to) {
      keep(to + 1, 255);
    } else {
      keep(from, to);
    }
    return byte >= from && byte <= to;
  }
};

struct TextPosition {
  enum Phase : uint16_t {
    kBetween,   // characters
    kUtf8,      // inside a character; `bits` is the least that it can still be
    kUtf8Tail,  // inside one that is already counted, as its last bytes make no difference
    kEscape,    // inside "\n", "\u00e9" or "\ud83e\udd99"; `bits` holds the digits so far
  };

  uint32_t state = 0;
  uint32_t length = 0;  // in characters; it stops growing once it no longer matters
  uint32_t bits = 0;
  Phase phase = kBetween;
  uint16_t bytes = 0;  // of UTF-8, still to come; of an escape, read
};

// Texts of one character from `first`, and then any from `rest`.
struct WordForm {
  CharSet first;
  CharSet rest;
};

enum class Spelling {
  kPlain,       // UTF-8
  kJsonString,  // what stands between the quotes. Printable ASCII is never written as "\u00XX".
};

// Every position that step() returns can be continued to a whole text.
class TextLanguage {
 public:
  TextLanguage(const Automaton& automaton, CountRange length, Spelling spelling, Budget& budget);

  bool empty() const { return !is_viable(0, 0); }
  bool may_end(const TextPosition& at) const;
  std::optional<TextPosition> step(const TextPosition& at, uint8_t byte, ByteRun& alike) const;

  // One position for all those that differ only in a length that is more than `bytes` from mattering.
  TextPosition generalized(TextPosition at, size_t bytes) const;

  struct Reach {
    uint32_t characters = 0;  // every text of the form may follow, up to this length
    bool is_exact = false;    // and no longer one may
  };
  // Looks at most `horizon` characters ahead. The form has no surrogate, and nothing that JSON escapes.
  Reach reach(const TextPosition& at, const WordForm& form, uint32_t horizon) const;

 private:
  void add_rows_for_least_length(Budget& budget);
  bool is_viable(uint32_t state, uint32_t length) const;
  uint32_t longer(uint32_t length) const;
  bool takes_any(const TextPosition& at, char32_t first, char32_t last) const;
  bool takes_any_escaped(const TextPosition& at, uint32_t bits, uint32_t digits) const;

  std::optional<TextPosition> take(const TextPosition& at, char32_t character) const;
  std::optional<TextPosition> step_ascii(const TextPosition& at, uint8_t byte, ByteRun& alike) const;
  std::optional<TextPosition> step_utf8(const TextPosition& at, uint8_t byte) const;
  std::optional<TextPosition> step_escape(const TextPosition& at, uint8_t byte) const;

  Automaton automaton_;
  CountRange length_;
  Spelling spelling_;
  // [rows, states]: by how much the shortest ending of at least `row` characters is longer than that, or
  // kNoLimit if there is none. The last row serves for all later ones.
  std::vector<uint32_t> excess_;
  uint32_t last_row_ = 0;
  uint32_t farthest_end_ = 0;  // the most in the first row, but for kNoLimit
};

}  // namespace triga::grammar
