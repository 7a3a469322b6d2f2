#include "text/jinja/print.h"

#include <cmath>

#include "text/jinja/compare.h"
#include "text/jinja/errors.h"
#include "text/jinja/objects.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

// `escape` gives what stands for a character, or nothing to keep it.
template <class Escape>
void write_escaped(Text& out, const Text& text, Escape escape) {
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const Utf8Char next = text.char_at(at);
    if (const std::string escaped = escape(next.code_point); !escaped.empty()) {
      out.append(text, copied, at);
      out.append(escaped, text.origin(at));
      copied = at + next.size;
    }
    at += next.size;
  }
  out.append(text, copied, text.size());
}

// The escapes that Python and JSON share.
std::string backslash_escape(char32_t c, char32_t quote_mark) {
  if (c == quote_mark || c == '\\') return {'\\', static_cast<char>(c)};
  if (c == '\n') return "\\n";
  if (c == '\r') return "\\r";
  return c == '\t' ? "\\t" : "";
}

void write_string_repr(Text& out, const Text& text) {
  const bool prefers_double = text.view().find('\'') != kNowhere && text.view().find('"') == kNowhere;
  const std::string_view mark = prefers_double ? "\"" : "'";
  out.append(mark);
  write_escaped(out, text, [&](char32_t c) {
    std::string escaped = backslash_escape(c, mark[0]);
    return escaped.empty() && !is_printable(c) ? python_escape(c) : escaped;
  });
  out.append(mark);
}

void write_items_repr(Text& out, std::string_view open, const Values& items, std::string_view close) {
  out.append(open);
  for (const Value& item : items) {
    if (&item != items.data()) out.append(", ");
    write_repr(out, item);
  }
  out.append(close);
}

void write_dict_repr(Text& out, const Dict& entries) {
  out.append("{");
  std::string_view separator;
  for (const auto& [key, value] : entries) {
    out.append(std::exchange(separator, ", "));
    write_repr(out, key);
    out.append(": ");
    write_repr(out, value);
  }
  out.append("}");
}

std::string json_escape(char32_t c, bool ensure_ascii) {
  if (std::string escaped = backslash_escape(c, '"'); !escaped.empty()) return escaped;
  if (c == '\b') return "\\b";
  if (c == '\f') return "\\f";
  if (c >= 0x20 && (c < 0x7f || !ensure_ascii)) return "";
  const auto number = static_cast<uint32_t>(c);
  if (number <= 0xffff) return fmt::format("\\u{:04x}", number);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xd800 + ((number - 0x10000) >> 10), 0xdc00 + (number & 0x3ff));
}

void write_json_scalar(Text& out, const Value& value) {
  if (value.is_none()) {
    out.append("null");
  } else if (value.is(Kind::kBool)) {
    out.append(value.truthy() ? "true" : "false");
  } else if (value.is_number() && std::isnan(value.as_real())) {
    out.append("NaN");
  } else if (value.is_number() && std::isinf(value.as_real())) {
    out.append(value.as_real() < 0 ? "-Infinity" : "Infinity");
  } else if (value.is_number() || value.as_object<WideInteger>() != nullptr) {
    write_repr(out, value);
  } else {
    value.reject_type("something that JSON can hold");
  }
}

void write_json_quoted(Text& out, const Value& value, const JsonStyle& style) {
  out.append("\"");
  if (value.is_string()) {
    write_escaped(out, value.text(), [&](char32_t c) { return json_escape(c, style.ensure_ascii); });
  } else {
    write_json_scalar(out, value);
  }
  out.append("\"");
}

void write_json_line_break(Text& out, const JsonStyle& style, size_t level) {
  if (!style.indent) return;
  out.append("\n");
  out.append_repeated(*style.indent, level);
}

void write_json_container(Text& out, const Value& value, const JsonStyle& style, size_t level) {
  const bool is_dict = value.is(Kind::kDict);
  Values items = collect(value);
  if (is_dict && style.sort_keys) items = sorted_by(items, items, false);
  out.append(is_dict ? "{" : "[");
  for (const Value& item : items) {
    if (&item != items.data()) out.append(style.item_separator);
    write_json_line_break(out, style, level + 1);
    const Value* member = &item;
    if (is_dict) {
      write_json_quoted(out, item, style);
      out.append(style.key_separator);
      member = value.entries().find(item);
      if (member == nullptr) unsupported("NaN as a key");
    }
    write_json(out, *member, style, level + 1);
  }
  if (!items.empty()) write_json_line_break(out, style, level);
  out.append(is_dict ? "}" : "]");
}

std::string html_escape(char32_t c) {
  switch (c) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '\'': return "&#39;";
    case '"': return "&#34;";
    default: return "";
  }
}

}  // namespace

std::string float_repr(double value) {
  if (std::isnan(value)) return "nan";
  const std::string shortest = fmt::format("{}", value);  // turns to an exponent where Python does
  return shortest.find_first_not_of("-0123456789") == kNowhere ? shortest + ".0" : shortest;
}

void write_repr(Text& out, const Value& value) {
  const Descent descent;
  switch (value.kind()) {
    case Kind::kUndefined:
    case Kind::kNone: return out.append(value.type_name());
    case Kind::kBool: return out.append(value.truthy() ? "True" : "False");
    case Kind::kInt: return out.append(fmt::format("{}", value.as_integer()));
    case Kind::kFloat: return out.append(float_repr(value.as_real()));
    case Kind::kString: return write_string_repr(out, value.text());
    case Kind::kMarkup:
      out.append("Markup(");
      write_string_repr(out, value.text());
      return out.append(")");
    case Kind::kList: return write_items_repr(out, "[", value.items(), "]");
    case Kind::kTuple:
      return write_items_repr(out, "(", value.items(), value.items().size() == 1 ? ",)" : ")");
    case Kind::kRange: unsupported("printing a range");
    case Kind::kDictKeys:
    case Kind::kDictValues:
    case Kind::kDictItems:
      out.append(value.type_name());
      return write_items_repr(out, "([", value.items(), "])");
    case Kind::kDict: return write_dict_repr(out, value.entries());
    case Kind::kObject: return value.as_object()->write_repr(out);
  }
}

void write_str(Text& out, const Value& value) {
  if (value.is_string()) {
    out.append(value.text());
  } else if (!value.is_undefined()) {
    write_repr(out, value);
  }
}

Text to_text(const Value& value) {
  Text text;
  write_str(text, value);
  return text;
}

Value to_string(const Value& value) { return value.is_string() ? value : Value::string(to_text(value)); }

Value to_markup(const Value& value) {
  if (value.is(Kind::kMarkup)) return value;
  Text escaped;
  write_escaped(escaped, to_string(value).text(), html_escape);
  return Value::string(std::move(escaped), Kind::kMarkup);
}

void write_json(Text& out, const Value& value, const JsonStyle& style, size_t level) {
  const Descent descent;
  if (value.is_string()) {
    write_json_quoted(out, value, style);
  } else if (value.is(Kind::kList) || value.is(Kind::kTuple) || value.is(Kind::kDict)) {
    write_json_container(out, value, style, level);
  } else {
    write_json_scalar(out, value);
  }
}

}  // namespace triga::jinja
