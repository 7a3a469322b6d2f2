#include "text/jinja/format.h"

#include <algorithm>
#include <cmath>

#include "text/jinja/errors.h"
#include "text/jinja/numbers.h"
#include "text/jinja/print.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

// How to write one value.
struct Spec {
  Text fill{" "};
  char align = 0;  // <, > or ^; or =, which pads between the sign and the digits
  char sign = 0;   // + or a space: what precedes a number that is not negative
  size_t width = 0;
  std::optional<size_t> precision;
  char type = 0;
};

// Reads a format string from left to right.
class Scanner {
 public:
  explicit Scanner(const Value& pattern) : text_(pattern.text()) {
    if (pattern.is(Kind::kMarkup)) unsupported("formatting with a string marked safe");
  }

  // Copies what precedes the next of `marks`, and says whether there is one.
  bool copy_until(std::string_view marks, Text& out) {
    out.append(take_until(marks));
    return !rest().empty();
  }

  Text take_until(std::string_view marks) {
    const size_t size = std::min(rest().find_first_of(marks), rest().size());
    spend_on_bytes(size * marks.size());
    at_ += size;
    return text_.slice(at_ - size, at_);
  }

  // The next byte if it is one of `choices`, or 0.
  char take(std::string_view choices) {
    spend();
    return !rest().empty() && choices.find(rest()[0]) != kNowhere ? text_.view()[at_++] : '\0';
  }

  void copy_previous(Text& out) const { out.append(text_, at_ - 1, at_); }

  size_t take_number() {
    size_t number = 0;
    while (const char digit = take("0123456789")) {
      number = std::min(number * 10 + (digit - '0'), kMaxStringBytes + 1);
    }
    return number;
  }

  void take_width_and_precision(Spec& spec) {
    spec.width = take_number();
    if (take(".") != 0) spec.precision = take_number();
  }

  void take_fill_and_alignment(Spec& spec) {
    const size_t size = rest().empty() ? 0 : text_.char_at(at_).size;
    if (rest().substr(size, 1).find_first_of("<>^=") == 0) {
      spec.fill = text_.slice(at_, at_ + size);
      at_ += size;
    }
    spec.align = take("<>^=");
  }

  [[noreturn]] void refuse() const { unsupported(fmt::format("the format {}", quote(text_.view()))); }

 private:
  std::string_view rest() const { return text_.view().substr(at_); }

  const Text& text_;
  size_t at_ = 0;
};

void write_padded(Text& out, std::string_view sign, const Text& body, const Spec& spec, char default_align) {
  const size_t padding = spec.width - std::min(spec.width, sign.size() + body.length());
  const char align = spec.align != 0 ? spec.align : default_align;
  const size_t before = align == '<' ? 0 : padding / (align == '^' ? 2 : 1);
  if (align == '=') out.append(sign);
  out.append_repeated(spec.fill, before);
  if (align != '=') out.append(sign);
  out.append(body);
  out.append_repeated(spec.fill, padding - before);
}

void write_string(Text& out, const Text& text, const Spec& spec, char default_align) {
  const size_t end = spec.precision ? text.offset_of(*spec.precision) : text.size();
  write_padded(out, "", text.slice(0, end), spec, default_align);
}

// Without the sign.
std::string digits_of(const Value& number, const Spec& spec) {
  const size_t precision = spec.precision.value_or(6);
  if (precision > kMaxFormatPrecision) {
    fail(ErrorKind::kLimitExceeded, "a format asks for more than the limit of {} digits",
         kMaxFormatPrecision);
  }
  spend(precision);
  if (std::string_view("dxXob").find(spec.type) != kNowhere) {
    const int64_t value = number.as_integer();
    const uint64_t magnitude = value < 0 ? 0 - static_cast<uint64_t>(value) : value;
    const std::string digits = fmt::format(fmt::runtime(fmt::format("{{:{}}}", spec.type)), magnitude);
    return std::string(std::max(spec.precision.value_or(0), digits.size()) - digits.size(), '0') + digits;
  }
  const double magnitude = std::fabs(number.as_real());
  if (spec.type == 0) return float_repr(magnitude);
  return fmt::format(fmt::runtime(fmt::format("{{:.{}{}}}", precision, spec.type)), magnitude);
}

void write_number(Text& out, const Value& number, const Spec& spec) {
  const bool negative = std::signbit(number.as_real()) && !std::isnan(number.as_real());
  const char sign = negative ? '-' : spec.sign;
  write_padded(out, {&sign, sign != 0 ? 1U : 0U}, Text(digits_of(number, spec)), spec, '>');
}

Text to_repr(const Value& value) {
  Text text;
  write_repr(text, value);
  return text;
}

// What follows "%" and any "(key)".
void write_percent_field(Text& out, Scanner& scanner, const Value& value) {
  Spec spec;
  bool zeros = false;
  while (const char flag = scanner.take("-+ 0")) {
    if (flag == '-') spec.align = '<';
    if (flag == '0') zeros = true;
    if (flag == '+' || (flag == ' ' && spec.sign == 0)) spec.sign = flag;
  }
  scanner.take_width_and_precision(spec);
  spec.type = scanner.take("srdixXoeEfFgG");
  if (spec.type == 0) scanner.refuse();
  if (spec.type == 's' || spec.type == 'r') {
    return write_string(out, spec.type == 's' ? to_text(value) : to_repr(value), spec, '>');
  }
  if (zeros && spec.align == 0) {
    spec.fill = Text("0");
    spec.align = '=';
  }
  if (spec.type == 'i') spec.type = 'd';
  const bool truncates = spec.type == 'd' && value.is(Kind::kFloat);
  write_number(out, truncates ? Value::integer(truncate(value.as_real())) : value, spec);
}

// What follows "{name" and any "!r", up to and including the "}".
void write_brace_field(Text& out, Scanner& scanner, const Value& value) {
  scanner.take(":");
  if (scanner.take("}") != 0) return write_str(out, value);
  Spec spec;
  scanner.take_fill_and_alignment(spec);
  spec.sign = scanner.take("+ ");
  if (spec.align == 0 && scanner.take("0") != 0) {
    spec.fill = Text("0");
    spec.align = value.is_string() ? '<' : '=';
  }
  if (scanner.take("0") != 0) scanner.refuse();
  scanner.take_width_and_precision(spec);
  spec.type = scanner.take("sdxXobeEfFgG");
  if (scanner.take("}") == 0) scanner.refuse();

  if (spec.type == 0 && !value.is(Kind::kFloat)) spec.type = value.is_integral() ? 'd' : 's';
  if (spec.type == 's') {
    if (spec.sign != 0 || spec.align == '=') reject("the format of a string cannot have a sign");
    return write_string(out, value.text(), spec, '<');
  }
  if (spec.precision && std::string_view("eEfFgG").find(spec.type) == kNowhere) scanner.refuse();
  write_number(out, value, spec);
}

}  // namespace

Value format_with_percent(const Value& pattern, const Value& values) {
  Scanner scanner(pattern);
  const Values operands = values.is(Kind::kTuple) ? values.items() : Values{values};
  size_t used = 0;
  Text out;
  while (scanner.copy_until("%", out)) {
    scanner.take("%");
    if (scanner.take("%") != 0) {
      scanner.copy_previous(out);
    } else if (scanner.take("(") != 0) {
      const Value key = Value::string(scanner.take_until(")"));
      const Value* value = values.entries().find(key);
      if (scanner.take(")") == 0 || value == nullptr) reject("no value to format for {}", quote(key.view()));
      write_percent_field(out, scanner, *value);
      used = operands.size();
    } else {
      if (used == operands.size()) reject("too few values for the format {}", quote(pattern.view()));
      write_percent_field(out, scanner, operands[used++]);
    }
  }
  // Python lets pass whatever could have been looked up by key.
  const bool may_be_unused =
      values.is(Kind::kDict) || values.is(Kind::kList) || values.is(Kind::kRange) || values.is_undefined();
  if (used < operands.size() && !may_be_unused)
    reject("too many values for the format {}", quote(pattern.view()));
  return Value::string(std::move(out));
}

Value format_with_braces(const Value& pattern, const Arguments& arguments) {
  Scanner scanner(pattern);
  size_t next_index = 0;
  bool numbered = false;
  Text out;
  while (scanner.copy_until("{}", out)) {
    const char brace = scanner.take("{}");
    if (scanner.take({&brace, 1}) != 0) {
      scanner.copy_previous(out);
      continue;
    }
    if (brace == '}') reject("the format {} has a lone }}", quote(pattern.view()));

    const Value name = Value::string(scanner.take_until("!:}.["));
    if (scanner.take(".[") != 0) scanner.refuse();
    const Value* value = arguments.keywords.find(name);
    if (name.view().find_first_not_of("0123456789") == kNowhere) {
      numbered = numbered || name.truthy();
      const size_t index = name.truthy() ? Scanner(name).take_number() : next_index++;
      if (numbered && next_index > 0) reject("the format {} numbers only some fields", quote(pattern.view()));
      value = index < arguments.positional.size() ? &arguments.positional[index] : nullptr;
    }
    if (value == nullptr) reject("too few values for the format {}", quote(pattern.view()));

    if (scanner.take("!") == 0) {
      write_brace_field(out, scanner, *value);
    } else if (const char conversion = scanner.take("sr")) {
      write_brace_field(out, scanner, Value::string(conversion == 's' ? to_text(*value) : to_repr(*value)));
    } else {
      scanner.refuse();
    }
  }
  return Value::string(std::move(out));
}

}  // namespace triga::jinja
