// The methods of Python's str. Their positions and widths count characters.
#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/errors.h"
#include "text/jinja/format.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

enum Side { kLeft, kRight, kBoth };

Value part_of(const Value& string, size_t begin, size_t end) {
  return Value::string(string.text().slice(begin, end), string.kind());
}

// Markup escapes what is put into it.
Value inserted_into(const Value& string, const Value& piece) {
  return string.is(Kind::kMarkup) ? to_markup(piece) : piece;
}

template <Case kCase>
Value recase(const Value& string, const Arguments& arguments) {
  arguments.expect_none();
  return Value::string(change_case(string.text(), kCase), string.kind());
}

template <Side kSide>
Value strip(const Value& string, const Arguments& arguments) {
  const Argument chosen = arguments.by_position<1>()[0];
  const std::string_view characters = chosen.is_set() ? chosen->view() : "";
  const Text& text = string.text();
  const auto is_stripped = [&](size_t at) {
    const Utf8Char c = text.char_at(at);
    if (!chosen.is_set()) return is_space(c.code_point);
    return find_first(characters, text.view().substr(at, c.size)) != kNowhere;
  };
  size_t begin = 0;
  size_t end = text.size();
  while (kSide != kRight && begin < end && is_stripped(begin)) begin += text.char_at(begin).size;
  while (kSide != kLeft && begin < end && is_stripped(text.previous(end))) end = text.previous(end);
  return part_of(string, begin, end);
}

// Moves `at` away from `kFrom` while characters are spaces, or while they are not.
template <Side kFrom>
size_t skip(const Text& text, size_t at, bool spaces) {
  while (at != (kFrom == kLeft ? text.size() : 0)) {
    const size_t begin = kFrom == kLeft ? at : text.previous(at);
    const Utf8Char c = text.char_at(begin);
    if (is_space(c.code_point) != spaces) break;
    at = kFrom == kLeft ? at + c.size : begin;
  }
  return at;
}

template <Side kFrom>
Value split(const Value& string, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind({"sep", "maxsplit"});
  const auto most = static_cast<uint64_t>(limit.integer_or(-1));  // below 0 is no limit
  const Text& text = string.text();
  const size_t finish = kFrom == kLeft ? text.size() : 0;
  size_t at = text.size() - finish;
  Values parts;
  const auto take_to = [&](size_t stop) {
    parts.push_back(part_of(string, std::min(at, stop), std::max(at, stop)));
  };

  if (!separator.is_set()) {
    while ((at = skip<kFrom>(text, at, true)) != finish) {
      const size_t stop = parts.size() < most ? skip<kFrom>(text, at, false) : finish;
      take_to(stop);
      at = stop;
    }
  } else {
    const std::string_view mark = separator->view();
    if (mark.empty()) reject("the separator of split() is empty");
    while (parts.size() < most) {
      const size_t found =
          kFrom == kLeft ? find_first(text.view(), mark, at) : find_last(text.view().substr(0, at), mark);
      if (found == kNowhere) break;
      take_to(kFrom == kLeft ? found : found + mark.size());
      at = kFrom == kLeft ? found + mark.size() : found;
    }
    take_to(finish);
  }
  if (kFrom == kRight) std::reverse(parts.begin(), parts.end());
  return Value::list(std::move(parts));
}

Value split_lines(const Value& string, const Arguments& arguments) {
  const bool keep_ends = arguments.bind({"keepends"})[0].integer_or(0) != 0;
  const Text& text = string.text();
  Values lines;
  size_t begin = 0;
  for (size_t at = 0; at < text.size();) {
    const Utf8Char c = text.char_at(at);
    const size_t next = at + (text.view().substr(at).starts_with("\r\n") ? 2 : c.size);
    if (is_line_break(c.code_point)) {
      lines.push_back(part_of(string, std::exchange(begin, next), keep_ends ? next : at));
    }
    at = next;
  }
  if (begin < text.size()) lines.push_back(part_of(string, begin, text.size()));
  return Value::list(std::move(lines));
}

template <Side kFrom>
Value partition(const Value& string, const Arguments& arguments) {
  const std::string_view mark = arguments.by_position<1>(1)[0]->view();
  if (mark.empty()) reject("the separator of partition() is empty");
  const size_t size = string.view().size();
  const size_t found = kFrom == kLeft ? find_first(string.view(), mark) : find_last(string.view(), mark);
  const size_t otherwise = kFrom == kLeft ? size : 0;
  const size_t begin = found != kNowhere ? found : otherwise;
  const size_t end = found != kNowhere ? found + mark.size() : otherwise;
  return Value::tuple({part_of(string, 0, begin), part_of(string, begin, end), part_of(string, end, size)});
}

// The part that the optional arguments `start` and `end` choose; empty when they cross.
std::optional<std::string_view> window(const Text& text, Argument start, Argument end) {
  if (!start.is_set() && !end.is_set()) return text.view();
  const auto size = static_cast<int64_t>(text.length());
  const auto place = [&](Argument bound, int64_t fallback) {
    const int64_t index = bound.is_set() ? bound->as_integer() : fallback;
    return index < 0 ? std::max<int64_t>(index + size, 0) : index;
  };
  const int64_t first = place(start, 0);
  const int64_t last = std::min(place(end, size), size);
  if (first > last) return std::nullopt;
  return text.view().substr(0, text.offset_of(last)).substr(text.offset_of(first));
}

template <Side kSide>
bool has_affix(std::string_view text, std::string_view affix) {
  spend_on_bytes(affix.size());
  return kSide == kLeft ? text.starts_with(affix) : text.ends_with(affix);
}

template <Side kSide>
Value test_affix(const Value& string, const Arguments& arguments) {
  const auto [affixes, start, end] = arguments.by_position<3>(1);
  const auto part = window(string.text(), start, end);
  for (const Value& affix : affixes->is(Kind::kTuple) ? collect(*affixes) : Values{*affixes}) {
    if (has_affix<kSide>(part.value_or(""), affix.view()) && part) return Value::boolean(true);
  }
  return Value::boolean(false);
}

template <Side kSide>
Value remove_affix(const Value& string, const Arguments& arguments) {
  const std::string_view affix = arguments.by_position<1>(1)[0]->view();
  if (!has_affix<kSide>(string.view(), affix)) return string;
  const size_t begin = kSide == kLeft ? affix.size() : 0;
  return part_of(string, begin, begin + string.view().size() - affix.size());
}

template <Side kFrom>
Value find(const Value& string, const Arguments& arguments) {
  const auto [wanted, start, end] = arguments.by_position<3>(1);
  const std::string_view needle = wanted->view();
  const auto part = window(string.text(), start, end);
  if (!part) return Value::integer(-1);
  const size_t found = kFrom == kLeft ? find_first(*part, needle) : find_last(*part, needle);
  if (found == kNowhere) return Value::integer(-1);
  return Value::count(count_characters({string.view().data(), part->data() + found}));
}

template <Side kFrom>
Value index(const Value& string, const Arguments& arguments) {
  Value found = find<kFrom>(string, arguments);
  if (found.as_integer() < 0) reject("index() did not find {}", quote(arguments.positional[0].view()));
  return found;
}

Value count(const Value& string, const Arguments& arguments) {
  const auto [wanted, start, end] = arguments.by_position<3>(1);
  const std::string_view needle = wanted->view();
  const auto part = window(string.text(), start, end);
  if (!part) return Value::integer(0);
  if (needle.empty()) return Value::count(count_characters(*part) + 1);
  size_t found = 0;
  for (size_t at = 0; (at = find_first(*part, needle, at)) != kNowhere; at += needle.size()) ++found;
  return Value::count(found);
}

Value replace(const Value& string, const Arguments& arguments) {
  const auto [old, fresh, limit] = arguments.by_position<3>(2);
  const std::string_view needle = old->view();
  const Value inserted = inserted_into(string, *fresh);
  const Text& replacement = inserted.text();
  const Text& text = string.text();
  Text out;
  size_t copied = 0;
  size_t at = 0;
  for (auto left = static_cast<uint64_t>(limit.integer_or(-1)); left > 0; --left) {
    at = find_first(text.view(), needle, at);
    if (at == kNowhere) break;
    out.append(text, copied, at);
    out.append(replacement);
    copied = at += needle.size();
    if (needle.empty()) at += at < text.size() ? text.char_at(at).size : 1;
  }
  out.append(text, copied, text.size());
  return Value::string(std::move(out), string.kind());
}

Value join(const Value& string, const Arguments& arguments) {
  const Values items = collect(*arguments.by_position<1>(1)[0]);
  Text out;
  for (const Value& item : items) {
    if (&item != items.data()) out.append(string.text());
    out.append(inserted_into(string, item).text());
  }
  return Value::string(std::move(out), string.kind());
}

size_t shortfall(const Text& text, Argument width) {
  const auto length = static_cast<int64_t>(text.length());
  return std::max(width->as_integer(), length) - length;
}

// `kSide` is where the string ends up.
template <Side kSide>
Value justify(const Value& string, const Arguments& arguments) {
  const auto [width, chosen] = arguments.by_position<2>(1);
  const Value fill = inserted_into(string, chosen.value_or(Value::string(" ")));
  if (fill.text().length() != 1) reject("the fill {} is not one character", quote(fill.view()));
  const size_t padding = shortfall(string.text(), width);
  size_t before = kSide == kRight ? padding : 0;
  if (kSide == kBoth) before = padding / 2 + (padding & width->as_integer() & 1);
  Text out;
  out.append_repeated(fill.text(), before);
  out.append(string.text());
  out.append_repeated(fill.text(), padding - before);
  return Value::string(std::move(out), string.kind());
}

Value zero_fill(const Value& string, const Arguments& arguments) {
  const Text& text = string.text();
  const size_t sign = text.view().starts_with('+') || text.view().starts_with('-') ? 1 : 0;
  Text out = text.slice(0, sign);
  out.append_repeated(Text("0"), shortfall(text, arguments.by_position<1>(1)[0]));
  out.append(text, sign, text.size());
  return Value::string(std::move(out), string.kind());
}

// True when every character is allowed, and one at least is `kNeeded`.
template <bool (*kAllowed)(char32_t), bool (*kNeeded)(char32_t) = kAllowed>
Value consists_of(const Value& string, const Arguments& arguments) {
  arguments.expect_none();
  bool found = false;
  for (size_t at = 0; at < string.view().size();) {
    const Utf8Char c = string.text().char_at(at);
    if (!kAllowed(c.code_point)) return Value::boolean(false);
    found = found || kNeeded(c.code_point);
    at += c.size;
  }
  return Value::boolean(found);
}

bool is_alphanumeric(char32_t c) { return is_letter(c) || is_decimal(c) || is_other_number(c); }
bool is_lower_if_cased(char32_t c) { return is_lower(c) || !is_cased(c); }
bool is_upper_if_cased(char32_t c) { return is_upper(c) || !is_cased(c); }

// Python counts ² as a digit and ½ as none, by a property that utf8proc does not carry.
bool is_digit(char32_t c) {
  if (is_other_number(c)) unsupported("isdigit() on numbers such as ² and ½");
  return is_decimal(c);
}

// clang-format off
constexpr Builtin kMethods[] = {
    {"startswith", test_affix<kLeft>}, {"endswith", test_affix<kRight>},
    {"strip", strip<kBoth>}, {"lstrip", strip<kLeft>}, {"rstrip", strip<kRight>},
    {"removeprefix", remove_affix<kLeft>}, {"removesuffix", remove_affix<kRight>},
    {"split", split<kLeft>}, {"rsplit", split<kRight>}, {"splitlines", split_lines},
    {"partition", partition<kLeft>}, {"rpartition", partition<kRight>},
    {"find", find<kLeft>}, {"rfind", find<kRight>}, {"index", index<kLeft>}, {"rindex", index<kRight>},
    {"count", count}, {"replace", replace}, {"join", join}, {"format", format_with_braces},
    {"lower", recase<Case::kLower>}, {"upper", recase<Case::kUpper>},
    {"capitalize", recase<Case::kCapitalized>}, {"title", recase<Case::kTitle>},
    {"ljust", justify<kLeft>}, {"rjust", justify<kRight>}, {"center", justify<kBoth>}, {"zfill", zero_fill},
    {"isspace", consists_of<is_space>}, {"isalpha", consists_of<is_letter>},
    {"isalnum", consists_of<is_alphanumeric>}, {"isdecimal", consists_of<is_decimal>},
    {"isdigit", consists_of<is_digit>}, {"islower", consists_of<is_lower_if_cased, is_lower>},
    {"isupper", consists_of<is_upper_if_cased, is_upper>},
    {"casefold"}, {"encode"}, {"expandtabs"}, {"format_map"}, {"isascii"}, {"isidentifier"}, {"isnumeric"},
    {"isprintable"}, {"istitle"}, {"maketrans"}, {"swapcase"}, {"translate"},
};
// clang-format on

}  // namespace

std::optional<Value> find_string_method(const Value& subject, const Value& name) {
  const Builtin* method = find_builtin(kMethods, name.view());
  return method != nullptr ? std::optional(method->bound_to(subject)) : std::nullopt;
}

Value call_string_method(const Value& subject, std::string_view name, Values positional) {
  const Builtin* method = find_builtin(kMethods, name);
  TRIGA_CHECK(method != nullptr);
  return (*method)(subject, {.positional = std::move(positional)});
}

}  // namespace triga::jinja
