#include "text/tokenizer/regex_dialect.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {
namespace {

constexpr std::string_view kCallout = "(?C)";
constexpr std::string_view kWordInClass = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
// Outside a class, Oniguruma also takes Latin-1's superscripts and fractions for word characters.
constexpr std::string_view kWord = R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}²³¹¼½¾])";

bool is_one_of(char character, std::string_view set) { return set.find(character) != std::string_view::npos; }

class Translator {
 public:
  explicit Translator(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  std::string run() && {
    if (take("(?i)")) out_ = "(?i)";  // further in, the dialects disagree on how far it reaches
    while (!rest_.empty()) {
      construct_ = rest_;
      if (take("\\")) {
        escape();
      } else if (class_depth_ > 0) {
        class_member();
      } else {
        item();
      }
    }
    return std::move(out_);
  }

 private:
  void item() {
    const char next = take_byte();
    if (next == '{') return interval();
    out_ += next;
    if (next == '[') {
      class_depth_ = 1;
      copy_one_of("^");
      copy_one_of("]");
    } else if (next == '(') {
      open_group();
    } else if (next == ')') {
      if (rest_.empty() || !is_one_of(rest_[0], "*+?{")) out_ += kCallout;
    } else if (is_one_of(next, "*+?")) {
      copy_one_of("?+");
      out_ += kCallout;
    }
  }

  void open_group() {
    for (const std::string_view kind : {"?:", "?i:", "?=", "?!", "?<=", "?<!", "?>"}) {
      if (take(kind)) {
        out_ += kind;
        return;
      }
    }
    if (rest_.starts_with('?') || rest_.starts_with('*')) refuse(3);
  }

  // {n}, {n,}, {,m} or {n,m}. Any other brace is plain text.
  void interval() {
    const size_t end = rest_.find_first_not_of("0123456789,");
    const std::string_view counts = rest_.substr(0, end);
    if (end == std::string_view::npos || rest_[end] != '}' || counts.empty() || counts == "," ||
        std::ranges::count(counts, ',') > 1) {
      out_ += "\\{";
      return;
    }
    size_t least = 0;
    std::from_chars(counts.data(), counts.data() + counts.size(), least);
    if (least > kMaxRepeatCount) {
      fail(ErrorKind::kLimitExceeded, "the pattern {} repeats {} times, more than the limit of {}",
           quote(pattern_), least, kMaxRepeatCount);
    }
    rest_.remove_prefix(end + 1);
    out_ += fmt::format("{{{}{}}}", counts.starts_with(',') ? "0" : "", counts);
    if (is_one_of(',', counts)) copy_one_of("?");
    // Oniguruma reads {n}? and {n,m}+ as a repeat of a repeat.
    if (rest_.starts_with('?') || rest_.starts_with('+')) refuse(end + 3);
    out_ += kCallout;
  }

  // A class inside a class is their union, so its brackets are dropped.
  void class_member() {
    for (const std::string_view unsupported : {"&&", "[^", "[:", "[]"}) {
      if (rest_.starts_with(unsupported)) refuse(2);
    }
    const char next = take_byte();
    if (next == '[') {
      ++class_depth_;
    } else if (next != ']' || --class_depth_ == 0) {
      out_ += next;
    }
  }

  void escape() {
    if (rest_.empty()) refuse(1);
    const char letter = take_byte();
    const bool in_class = class_depth_ > 0;
    switch (letter) {
      case 's': out_ += R"(\p{White_Space})"; return;  // PCRE2's \s has U+180E too
      case 'S': out_ += R"(\P{White_Space})"; return;
      case 'w': out_ += in_class ? kWordInClass : kWord; return;
      case 'h': out_ += in_class ? "0-9a-fA-F" : "[0-9a-fA-F]"; return;
      case 'v': out_ += R"(\x{b})"; return;
      case 'u': out_ += fmt::format("\\x{{{}}}", take_hex_digits(4)); return;
      case 'x': return hex_escape();
      case 'p':
      case 'P': return property(letter);
      default: break;
    }
    if (letter == 'W' && !in_class) {
      out_ += fmt::format("[^{}", kWord.substr(1));
    } else if (letter == 'b' && !in_class) {
      out_ += fmt::format("(?:(?<={0})(?!{0})|(?<!{0})(?={0}))", kWord);
    } else if (is_one_of(letter, "dDtnrfaeAzZ") || std::isalnum(static_cast<unsigned char>(letter)) == 0) {
      out_ += {'\\', letter};
    } else {
      refuse(2);
    }
  }

  void hex_escape() {
    const bool braced = rest_.starts_with('{');
    const std::string_view digits = braced ? take_braced() : take_hex_digits(2);
    if (!braced && digits[0] > '7') refuse(4);  // to Oniguruma a raw byte, not a character
    out_ += fmt::format("\\x{{{}}}", digits);
  }

  // PCRE2 reads a bare script name as Script_Extensions, which takes in shared punctuation.
  void property(char letter) {
    const std::string_view name = take_braced();
    const bool is_category = name.size() <= 2 && is_one_of(name[0], "CLMNPSZ");
    out_ += fmt::format("\\{}{{{}{}}}", letter, is_category ? "" : "sc=", name);
  }

  std::string_view take_braced() {
    const size_t end = rest_.find('}');
    if (!rest_.starts_with('{') || end == std::string_view::npos || end == 1) refuse(4);
    const std::string_view content = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return content;
  }

  std::string_view take_hex_digits(size_t count) {
    const std::string_view digits = rest_.substr(0, count);
    if (digits.size() < count || digits.find_first_not_of("0123456789abcdefABCDEF") < count)
      refuse(2 + count);
    rest_.remove_prefix(count);
    return digits;
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char take_byte() {
    const char byte = rest_[0];
    rest_.remove_prefix(1);
    return byte;
  }

  void copy_one_of(std::string_view set) {
    if (!rest_.empty() && is_one_of(rest_[0], set)) out_ += take_byte();
  }

  [[noreturn]] void refuse(size_t construct_bytes) const {
    fail(ErrorKind::kUnsupported, "{} in the pattern {} is not supported",
         quote(construct_.substr(0, construct_bytes)), quote(pattern_));
  }

  std::string_view pattern_;
  std::string_view rest_;       // what is still to read
  std::string_view construct_;  // from the start of what is being read
  size_t class_depth_ = 0;
  std::string out_;
};

}  // namespace

std::string translate_to_pcre2(std::string_view pattern) { return Translator(pattern).run(); }

}  // namespace triga::tokenization
