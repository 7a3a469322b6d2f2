// Searching with PCRE2, under a budget that keeps the time linear whatever the pattern.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/byte_range.h"

namespace triga::tokenization {

// Compiled and immutable. Copies share the code.
class Pattern {
 public:
  static Pattern from_regex(std::string_view regex);  // in Oniguruma's dialect
  static Pattern from_text(std::string_view text);

 private:
  friend class Matcher;
  struct Code;

  Pattern(std::string_view source, bool is_regex);

  std::shared_ptr<const Code> code_;
};

// Holds scratch memory and the budget, so each encode has its own.
class Matcher {
 public:
  Matcher();
  ~Matcher();
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;

  // The matches in order, empty ones too, valid until the next call. `text` must be UTF-8: it is not checked.
  // Throws kLimitExceeded when the budget is spent.
  std::span<const ByteRange> find_all(const Pattern& pattern, std::string_view text);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace triga::tokenization
