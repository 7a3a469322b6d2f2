#include "text/jinja/expression_parser.h"

#include <algorithm>

#include "text/jinja/errors.h"
#include "text/jinja/numbers.h"

namespace triga::jinja {

using Form = Expression::Kind;

Expression ExpressionParser::parse_bare_tuple(bool with_conditional) {
  std::vector<Expression> items;
  do {
    if (!items.empty() && (sees("}}") || sees("%}") || sees(")"))) break;
    items.push_back(with_conditional ? parse_expression() : parse_or());
    if (items.size() == 1 && !sees(",")) return std::move(items[0]);
  } while (accept(","));
  return node(Form::kTuple, std::move(items));
}

Expression ExpressionParser::parse_expression() {
  const Nesting nesting(*this);
  Expression result = parse_or();
  while (accept("if")) {
    Expression condition = parse_or();
    Expression otherwise = accept("else") ? parse_expression() : constant(Value());
    result =
        node(Form::kConditional, operands_of(std::move(condition), std::move(result), std::move(otherwise)));
  }
  return result;
}

Expression ExpressionParser::parse_or() {
  Expression left = parse_and();
  while (accept("or")) left = node(Form::kOr, operands_of(std::move(left), parse_and()));
  return left;
}

Expression ExpressionParser::parse_and() {
  Expression left = parse_not();
  while (accept("and")) left = node(Form::kAnd, operands_of(std::move(left), parse_not()));
  return left;
}

Expression ExpressionParser::parse_not() {
  if (!accept("not")) return parse_comparisons();
  const Nesting nesting(*this);
  return node(Form::kNot, operands_of(parse_not()));
}

Expression ExpressionParser::parse_comparisons() {
  static constexpr std::pair<std::string_view, Comparison> kSymbols[] = {
      {"==", Comparison::kEqual},     {"!=", Comparison::kNotEqual}, {"<", Comparison::kLess},
      {"<=", Comparison::kLessEqual}, {">", Comparison::kGreater},   {">=", Comparison::kGreaterEqual},
      {"in", Comparison::kIn},
  };
  std::vector<Expression> chain = operands_of(parse_sum());
  while (true) {
    const bool negated = sees("not") && sees("in", 1) && accept("not");
    const auto* symbol =
        std::ranges::find_if(kSymbols, [&](const auto& entry) { return accept(entry.first); });
    if (symbol == std::end(kSymbols)) break;
    chain.push_back(node(Form::kComparand, operands_of(parse_sum())));
    chain.back().comparison = negated ? Comparison::kNotIn : symbol->second;
  }
  return chain.size() == 1 ? std::move(chain[0]) : node(Form::kComparisons, std::move(chain));
}

Expression ExpressionParser::parse_arithmetic(std::span<const OperatorSymbol> symbols,
                                              Expression (ExpressionParser::*parse_operand)()) {
  Expression left = (this->*parse_operand)();
  while (true) {
    const auto symbol = std::ranges::find_if(symbols, [&](const auto& entry) { return accept(entry.first); });
    if (symbol == symbols.end()) return left;
    left = node(Form::kArithmetic, operands_of(std::move(left), (this->*parse_operand)()));
    left.op = symbol->second;
  }
}

Expression ExpressionParser::parse_sum() {
  static constexpr OperatorSymbol kSymbols[] = {{"+", Operator::kAdd}, {"-", Operator::kSubtract}};
  return parse_arithmetic(kSymbols, &ExpressionParser::parse_concatenation);
}

Expression ExpressionParser::parse_concatenation() {
  std::vector<Expression> pieces = operands_of(parse_product());
  while (accept("~")) pieces.push_back(parse_product());
  return pieces.size() == 1 ? std::move(pieces[0]) : node(Form::kConcatenation, std::move(pieces));
}

Expression ExpressionParser::parse_product() {
  static constexpr OperatorSymbol kSymbols[] = {{"*", Operator::kMultiply},
                                                {"/", Operator::kDivide},
                                                {"//", Operator::kFloorDivide},
                                                {"%", Operator::kModulo}};
  return parse_arithmetic(kSymbols, &ExpressionParser::parse_power);
}

// Unlike Python's, it groups to the left and binds less tightly than a sign.
Expression ExpressionParser::parse_power() {
  static constexpr OperatorSymbol kSymbols[] = {{"**", Operator::kPower}};
  return parse_arithmetic(kSymbols, &ExpressionParser::parse_filtered);
}

Expression ExpressionParser::parse_filtered() {
  Expression subject = parse_signed();
  while (true) {
    if (accept("|")) {
      subject = parse_filter(std::move(subject));
    } else if (accept("is")) {
      subject = parse_test(std::move(subject));
    } else if (sees("(")) {
      subject = parse_call(std::move(subject));
    } else {
      return subject;
    }
  }
}

Expression ExpressionParser::parse_filter(Expression subject) {
  const Value name = Value::string(expect_name());
  std::vector<Expression> operands = operands_of(std::move(subject));
  if (sees("(")) parse_arguments(operands);
  return node(Form::kFilter, std::move(operands), name);
}

Expression ExpressionParser::parse_test(Expression subject) {
  const bool negated = accept("not");
  const Value name = Value::string(expect_name());
  std::vector<Expression> operands = operands_of(std::move(subject));
  const bool starts_operand = peek().kind != Token::Kind::kSymbol || sees("[") || sees("{");
  if (sees("(")) {
    parse_arguments(operands);
  } else if (starts_operand && !sees("else") && !sees("or") && !sees("and")) {
    if (sees("is")) reject("one test cannot follow another");
    operands.push_back(parse_postfix(parse_primary()));
  }
  Expression test = node(Form::kTest, std::move(operands), name);
  return negated ? node(Form::kNot, operands_of(std::move(test))) : std::move(test);
}

Expression ExpressionParser::parse_signed() {
  if (!sees("-") && !sees("+")) return parse_postfix(parse_primary());
  const Nesting nesting(*this);
  const Form kind = next().text == "-" ? Form::kNegate : Form::kPositive;
  return node(kind, operands_of(parse_signed()));
}

Expression ExpressionParser::parse_postfix(Expression owner) {
  while (true) {
    if (accept(".")) {
      owner = peek().kind == Token::Kind::kInteger
                  ? node(Form::kItem, operands_of(std::move(owner), parse_literal()))
                  : node(Form::kAttribute, operands_of(std::move(owner)), Value::string(expect_name()));
    } else if (accept("[")) {
      owner = parse_subscript(std::move(owner));
    } else if (sees("(")) {
      owner = parse_call(std::move(owner));
    } else {
      return owner;
    }
  }
}

Expression ExpressionParser::parse_subscript(Expression owner) {
  const auto parse_bound = [&] {
    return sees(":") || sees("]") ? constant(Value::none()) : parse_expression();
  };
  std::vector<Expression> operands = operands_of(std::move(owner));
  operands.push_back(sees(":") ? constant(Value::none()) : parse_bare_tuple());
  const bool is_slice = accept(":");
  if (is_slice) {
    operands.push_back(parse_bound());
    operands.push_back(accept(":") ? parse_bound() : constant(Value::none()));
  }
  expect("]");
  return node(is_slice ? Form::kSlice : Form::kItem, std::move(operands));
}

Expression ExpressionParser::parse_call(Expression callee) {
  std::vector<Expression> operands = operands_of(std::move(callee));
  parse_arguments(operands);
  return node(Form::kCall, std::move(operands));
}

void ExpressionParser::parse_arguments(std::vector<Expression>& operands) {
  expect("(");
  bool only_named = false;
  while (!sees(")")) {
    const bool is_named = peek().kind == Token::Kind::kName && sees("=", 1);
    if (is_named) {
      const Value name = Value::string(expect_name());
      expect("=");
      operands.push_back(node(Form::kNamedArgument, operands_of(parse_expression()), name));
    } else if (sees("*") || sees("**")) {
      const Form kind = next().text == "*" ? Form::kSpreadItems : Form::kSpreadEntries;
      operands.push_back(node(kind, operands_of(parse_expression())));
    } else if (only_named) {
      reject("an argument without a name follows one with a name or a star");
    } else {
      operands.push_back(parse_expression());
    }
    only_named = only_named || operands.back().kind >= Form::kNamedArgument;
    if (!accept(",")) break;
  }
  expect(")");
}

Expression ExpressionParser::parse_primary() {
  if (accept("[")) return parse_items(Form::kList, "]");
  if (accept("{")) return parse_items(Form::kDict, "}");
  if (accept("(")) {
    Expression inner = sees(")") ? node(Form::kTuple, {}) : parse_bare_tuple();
    expect(")");
    return inner;
  }
  if (peek().kind != Token::Kind::kName) return parse_literal();
  if (accept("true") || accept("True")) return constant(Value::boolean(true));
  if (accept("false") || accept("False")) return constant(Value::boolean(false));
  if (accept("none") || accept("None")) return constant(Value::none());
  ++reads_[peek().text];
  return variable(expect_name());
}

Expression ExpressionParser::parse_literal() {
  if (peek().kind == Token::Kind::kString) {
    std::string joined;
    while (peek().kind == Token::Kind::kString) joined += unescape(next().text);
    return constant(Value::string(joined));
  }
  if (peek().kind == Token::Kind::kInteger) {
    if (const auto integer = parse_integer(next().text, 0)) return constant(Value::integer(*integer));
  } else if (peek().kind == Token::Kind::kFloat) {
    if (const auto real = parse_real(next().text)) return constant(Value::real(*real));
  }
  reject_token("an expression");
}

Expression ExpressionParser::parse_items(Form kind, std::string_view closer) {
  std::vector<Expression> items;
  while (!sees(closer)) {
    items.push_back(parse_expression());
    if (kind == Form::kDict) {
      expect(":");
      items.push_back(parse_expression());
    }
    if (!accept(",")) break;
  }
  expect(closer);
  return node(kind, std::move(items));
}

Expression ExpressionParser::constant(Value value) const {
  return {.line = line(), .value = std::move(value)};
}

Expression ExpressionParser::variable(std::string_view name) const {
  return node(Form::kName, {}, Value::string(name));
}

Expression ExpressionParser::node(Form kind, std::vector<Expression> operands, Value name) const {
  uint32_t height = 1;
  for (const Expression& operand : operands) height = std::max(height, operand.height + 1);
  if (height > kMaxExpressionHeight) {
    fail(ErrorKind::kLimitExceeded, "an expression chains more than the limit of {} operations",
         kMaxExpressionHeight);
  }
  return {.kind = kind,
          .line = line(),
          .height = height,
          .value = std::move(name),
          .operands = std::move(operands)};
}

size_t ExpressionParser::reads_of(std::string_view name) const {
  const auto found = reads_.find(name);
  return found != reads_.end() ? found->second : 0;
}

}  // namespace triga::jinja
