// The methods of Python's str that search a string or cut it up. Their positions count characters.
#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/errors.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;
using enum Side;

Value part_of(const Value& string, size_t begin, size_t end) {
  return Value::string(string.text().slice(begin, end), string.kind());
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
  const auto skipped = static_cast<size_t>(part->data() - string.view().data());
  return Value::count(count_characters(string.view().substr(0, skipped + found)));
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

// clang-format off
constexpr Builtin kSearchMethods[] = {
    {"startswith", test_affix<kLeft>}, {"endswith", test_affix<kRight>},
    {"strip", strip<kBoth>}, {"lstrip", strip<kLeft>}, {"rstrip", strip<kRight>},
    {"removeprefix", remove_affix<kLeft>}, {"removesuffix", remove_affix<kRight>},
    {"split", split<kLeft>}, {"rsplit", split<kRight>}, {"splitlines", split_lines},
    {"partition", partition<kLeft>}, {"rpartition", partition<kRight>},
    {"find", find<kLeft>}, {"rfind", find<kRight>}, {"index", index<kLeft>}, {"rindex", index<kRight>},
    {"count", count},
};
// clang-format on

}  // namespace

std::span<const Builtin> string_search_methods() { return kSearchMethods; }

}  // namespace triga::jinja
