// Filters that make text.
#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/errors.h"
#include "text/jinja/format.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

Value string(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return to_string(subject);
}

Value safe(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Value::string(to_text(subject), Kind::kMarkup);
}

Value escape(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return to_markup(subject);
}

Value force_escape(const Value& subject, const Arguments& arguments) {
  return escape(Value::string(to_text(subject)), arguments);
}

template <Case kCase>
Value recase(const Value& subject, const Arguments& arguments) {
  const Value text = string(subject, arguments);
  return Value::string(change_case(text.text(), kCase), text.kind());
}

// Unlike str.title(), this starts a word only after a space, a hyphen or an opening bracket.
Value title(const Value& subject, const Arguments& arguments) {
  const Text text = string(subject, arguments).text();
  const auto breaks_word = [&](size_t at) {
    return is_space(text.char_at(at).code_point) ||
           std::string_view("-({[<").find(text.view()[at]) != kNowhere;
  };
  Text out;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const size_t second = end = begin + text.char_at(begin).size;
    while (!breaks_word(begin) && end < text.size() && !breaks_word(end)) end += text.char_at(end).size;
    out.append(change_case(text.slice(begin, second), Case::kUpper));
    out.append(change_case(text.slice(second, end), Case::kLower));
  }
  return Value::string(std::move(out));
}

Value trim(const Value& subject, const Arguments& arguments) {
  const auto [characters] = arguments.bind({"chars"});
  return call_string_method(to_string(subject), "strip", {characters.value_or(Value::none())});
}

Value center(const Value& subject, const Arguments& arguments) {
  const auto [width] = arguments.bind({"width"});
  return call_string_method(to_string(subject), "center", {width.value_or(Value::integer(80))});
}

Value replace(const Value& subject, const Arguments& arguments) {
  const auto [old, fresh, count] = arguments.bind({"old", "new", "count"}, 2);
  return call_string_method(
      Value::string(to_text(subject)), "replace",
      {to_string(*old), to_string(*fresh), count.is_set() ? *count : Value::integer(-1)});
}

Value format(const Value& subject, const Arguments& arguments) {
  if (arguments.keywords.empty())
    return format_with_percent(to_string(subject), Value::tuple(arguments.positional));
  if (!arguments.positional.empty()) reject("the filter format takes named arguments or others, not both");
  return format_with_percent(to_string(subject), Value::dict(arguments.keywords));
}

// A string as it is, or so many spaces.
Text indentation(const Value& width) {
  return (width.is_string() ? width : apply(Operator::kMultiply, Value::string(" "), width)).text();
}

Value indent(const Value& subject, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind({"width", "first", "blank"});
  const Text margin = indentation(width.value_or(Value::integer(4)));
  Text terminated = subject.text();
  terminated.append("\n");
  const Value lines = call_string_method(Value::string(std::move(terminated)), "splitlines");
  Text out;
  for (const Value& line : lines.items()) {
    const bool is_first = &line == lines.items().data();
    if (!is_first) out.append("\n");
    if (is_first ? first.truthy() : line.truthy() || blank.truthy()) out.append(margin);
    out.append(line.text());
  }
  return Value::string(std::move(out), subject.kind());
}

Value truncate_filter(const Value& subject, const Arguments& arguments) {
  const auto [chosen_length, kill_words, chosen_end, chosen_leeway] =
      arguments.bind({"length", "killwords", "end", "leeway"});
  const Value end = chosen_end.value_or(Value::string("..."));
  const int64_t most = chosen_length.integer_or(255);
  const int64_t leeway = chosen_leeway.is_set() ? chosen_leeway->as_integer() : 5;
  if (most < static_cast<int64_t>(length(end)) || leeway < 0) {
    reject("cannot truncate to {} characters with a leeway of {}", most, leeway);
  }
  if (static_cast<int64_t>(length(subject)) - leeway <= most) return subject;
  Value kept = get_slice(subject, Value::none(), Value::count(most - length(end)), Value::none());
  if (!kill_words.truthy()) {
    kept = call_string_method(kept, "rsplit", {Value::string(" "), Value::integer(1)}).items().front();
  }
  return apply(Operator::kAdd, kept, end);
}

Value word_count(const Value& subject, const Arguments& arguments) {
  const Text text = string(subject, arguments).text();
  size_t words = 0;
  bool in_word = false;
  for (size_t at = 0; at < text.size();) {
    const auto [status, c, size] = text.char_at(at);
    const bool continues =
        std::exchange(in_word, is_letter(c) || is_decimal(c) || is_other_number(c) || c == '_');
    if (in_word && !continues) ++words;
    at += size;
  }
  return Value::count(words);
}

// transformers' own: json.dumps, which leaves HTML alone.
Value to_json(const Value& subject, const Arguments& arguments) {
  const auto [ensure_ascii, width, separators, sort_keys] =
      arguments.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style{.ensure_ascii = ensure_ascii.truthy(),
                  .sort_keys = sort_keys.truthy(),
                  .item_separator = Text(width.is_set() ? "," : ", "),
                  .key_separator = Text(": ")};
  if (width.is_set() && !subject.is_string()) style.indent = indentation(*width);
  if (separators.is_set()) {
    const Values pair = collect(*separators);
    if (pair.size() != 2) reject("tojson takes 2 separators, not {}", pair.size());
    style.item_separator = pair[0].text();
    style.key_separator = pair[1].text();
  }
  Text out;
  write_json(out, subject, style);
  return Value::string(std::move(out));
}

// clang-format off
constexpr Builtin kTextFilters[] = {
    {"string", string}, {"safe", safe}, {"escape", escape}, {"e", escape}, {"forceescape", force_escape},
    {"lower", recase<Case::kLower>}, {"upper", recase<Case::kUpper>},
    {"capitalize", recase<Case::kCapitalized>}, {"title", title},
    {"trim", trim}, {"center", center}, {"replace", replace}, {"format", format}, {"indent", indent},
    {"truncate", truncate_filter}, {"wordcount", word_count}, {"tojson", to_json},
    {"pprint"}, {"striptags"}, {"urlencode"}, {"urlize"}, {"wordwrap"}, {"xmlattr"},
};
// clang-format on

}  // namespace

std::span<const Builtin> text_filters() { return kTextFilters; }

}  // namespace triga::jinja
