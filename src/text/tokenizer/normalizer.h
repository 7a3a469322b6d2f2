// Rewrites text before it is split into words.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/byte_range.h"
#include "text/tokenizer/pattern.h"

namespace triga::tokenization {

// Text between two added tokens.
struct Segment {
  std::string text;
  std::vector<ByteRange> literal;  // what came from chat messages; begins and ends both ascend
  bool starts_input = false;       // nothing came before its first character
};

class Normalizer {
 public:
  struct UnicodeForm {
    bool composed;       // NFC or NFKC
    bool compatibility;  // NFKC or NFKD
  };
  struct Prepend {
    std::string text;
  };
  struct Replace {
    Pattern pattern;
    std::string text;
  };
  using Step = std::variant<UnicodeForm, Prepend, Replace>;

  static constexpr UnicodeForm kNfc{.composed = true, .compatibility = false};

  void add(Step step);

  // The literal ranges move with their text, so that no rewriting can make a control token of a message.
  void apply(Segment& segment, Matcher& matcher) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace triga::tokenization
