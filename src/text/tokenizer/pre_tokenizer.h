// Cuts text into words, which merging never crosses, and spells them as the vocabulary does.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/byte_range.h"
#include "text/tokenizer/pattern.h"

namespace triga::tokenization {

// SentencePiece's visible space.
constexpr std::string_view kSpaceMark = "▁";

// The split that a byte-level pre-tokenizer has built in.
constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

struct Words {
  std::string text;
  std::vector<ByteRange> ranges;  // in order, and none is empty
  bool starts_input = false;      // nothing came before `text`

  std::string_view operator[](ByteRange range) const {
    return std::string_view(text).substr(range.begin, range.end - range.begin);
  }
};

// Which words get a space mark before them, if they have none.
enum class PrependScheme { kNever, kFirst, kAlways };

std::optional<PrependScheme> parse_prepend_scheme(std::string_view name);

class PreTokenizer {
 public:
  struct Split {
    // What becomes of a match.
    enum class Behavior { kIsolated, kRemoved, kMergedWithPrevious, kMergedWithNext, kContiguous };

    Pattern pattern;
    Behavior behavior = Behavior::kIsolated;
    bool invert = false;  // what lies between the matches counts as matched
  };
  // Writes each space as `mark`.
  struct MarkSpaces {
    std::string mark;
    PrependScheme scheme;
  };
  // Writes each byte in the byte-level alphabet.
  struct MapBytes {};
  using Step = std::variant<Split, MarkSpaces, MapBytes>;

  void add(Step step);

  // `text` is UTF-8.
  Words apply(std::string_view text, bool starts_input, Matcher& matcher) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace triga::tokenization
