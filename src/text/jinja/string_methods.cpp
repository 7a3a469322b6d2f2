// The methods of Python's str that build or classify a string. Their widths count characters.
#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/errors.h"
#include "text/jinja/format.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

using enum Side;

// Markup escapes what is put into it.
Value inserted_into(const Value& string, const Value& piece) {
  return string.is(Kind::kMarkup) ? to_markup(piece) : piece;
}

template <Case kCase>
Value recase_method(const Value& string, const Arguments& arguments) {
  arguments.expect_none();
  return Value::string(change_case(string.text(), kCase), string.kind());
}

Value replace_method(const Value& string, const Arguments& arguments) {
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

Value join_method(const Value& string, const Arguments& arguments) {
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
    {"replace", replace_method}, {"join", join_method}, {"format", format_with_braces},
    {"lower", recase_method<Case::kLower>}, {"upper", recase_method<Case::kUpper>},
    {"capitalize", recase_method<Case::kCapitalized>}, {"title", recase_method<Case::kTitle>},
    {"ljust", justify<kLeft>}, {"rjust", justify<kRight>}, {"center", justify<kBoth>}, {"zfill", zero_fill},
    {"isspace", consists_of<is_space>}, {"isalpha", consists_of<is_letter>},
    {"isalnum", consists_of<is_alphanumeric>}, {"isdecimal", consists_of<is_decimal>},
    {"isdigit", consists_of<is_digit>}, {"islower", consists_of<is_lower_if_cased, is_lower>},
    {"isupper", consists_of<is_upper_if_cased, is_upper>},
    {"casefold"}, {"encode"}, {"expandtabs"}, {"format_map"}, {"isascii"}, {"isidentifier"}, {"isnumeric"},
    {"isprintable"}, {"istitle"}, {"maketrans"}, {"swapcase"}, {"translate"},
};
// clang-format on

const Builtin* find_method(std::string_view name) {
  const Builtin* method = find_builtin(string_search_methods(), name);
  return method != nullptr ? method : find_builtin(kMethods, name);
}

}  // namespace

std::optional<Value> find_string_method(const Value& subject, const Value& name) {
  const Builtin* method = find_method(name.view());
  return method != nullptr ? std::optional(method->bound_to(subject)) : std::nullopt;
}

Value call_string_method(const Value& subject, std::string_view name, Values positional) {
  const Builtin* method = find_method(name);
  TRIGA_CHECK(method != nullptr);
  return (*method)(subject, {.positional = std::move(positional)});
}

}  // namespace triga::jinja
