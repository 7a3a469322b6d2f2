// Values as text. What is copied or escaped from a string keeps that string's origin.
#pragma once

#include <optional>
#include <string>

#include "text/jinja/value.h"

namespace triga::jinja {

// Python's str() and repr().
void write_str(Text& out, const Value& value);
void write_repr(Text& out, const Value& value);
Text to_text(const Value& value);
std::string float_repr(double value);

// A string or markup as it is, and anything else through str().
Value to_string(const Value& value);

// Markup as it is, and anything else with its HTML escaped.
Value to_markup(const Value& value);

// The options of Python's json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator;
  Text key_separator;
};

void write_json(Text& out, const Value& value, const JsonStyle& style, size_t level = 0);

}  // namespace triga::jinja
