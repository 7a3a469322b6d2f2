// Jinja's expressions, by recursive descent. The private methods run from the loosest binding to the
// tightest.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "text/jinja/ast.h"
#include "text/jinja/token_reader.h"

namespace triga::jinja {

class ExpressionParser : protected TokenReader {
 public:
  using TokenReader::TokenReader;

 protected:
  Expression constant(Value value) const;
  Expression variable(std::string_view name) const;
  Expression node(Expression::Kind kind, std::vector<Expression> operands, Value name = {}) const;

  Expression parse_expression();
  // "a, b" without brackets. Without `with_conditional`, an `if` ends it.
  Expression parse_bare_tuple(bool with_conditional = true);
  Expression parse_filter(Expression subject);  // after the |

  // How often the variable has been read so far.
  size_t reads_of(std::string_view name) const;

 private:
  Expression parse_or();
  Expression parse_and();
  Expression parse_not();
  Expression parse_comparisons();
  Expression parse_sum();
  Expression parse_concatenation();
  Expression parse_product();
  Expression parse_power();
  Expression parse_filtered();
  Expression parse_test(Expression subject);
  Expression parse_signed();
  Expression parse_postfix(Expression owner);
  Expression parse_subscript(Expression owner);
  Expression parse_call(Expression callee);
  Expression parse_primary();
  Expression parse_literal();
  Expression parse_items(Expression::Kind kind, std::string_view closer);
  void parse_arguments(std::vector<Expression>& operands);

  using OperatorSymbol = std::pair<std::string_view, Operator>;
  Expression parse_arithmetic(std::span<const OperatorSymbol> symbols,
                              Expression (ExpressionParser::*parse_operand)());

  std::map<std::string_view, size_t> reads_;
};

// Moves its arguments into a vector, which an initializer list would copy.
template <class... Operands>
std::vector<Expression> operands_of(Operands... operands) {
  std::vector<Expression> all;
  all.reserve(sizeof...(operands));
  (all.push_back(std::move(operands)), ...);
  return all;
}

}  // namespace triga::jinja
