#include "text/jinja/frame.h"

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/errors.h"
#include "text/jinja/print.h"

namespace triga::jinja {

using Form = Expression::Kind;

Value& Frame::at(Slot slot) {
  Frame* frame = this;
  while (frame->level_ != slot.level) frame = frame->outer_;
  return frame->slots_[slot.index];
}

void Frame::enter(const Scope& scope) {
  spend(scope.locals.size());
  for (const Scope::Local& local : scope.locals) at(local.slot) = local.outer ? at(*local.outer) : Value();
}

void Frame::assign(const Target& target, const Value& value) {
  if (target.kind == Form::kName) {
    at(target.slot) = value;
  } else if (target.kind == Form::kAttribute) {
    const Value owner = evaluate(target.operands[0]);
    auto* holder = owner.as_object<Namespace>();
    if (holder == nullptr) owner.reject_type("a namespace to assign to");
    holder->set(target.value, value);
  } else {
    const Descent descent;
    const Values parts = collect(value);
    if (parts.size() != target.operands.size()) {
      reject("cannot unpack {} values into {} names", parts.size(), target.operands.size());
    }
    for (size_t i = 0; i < parts.size(); ++i) assign(target.operands[i], parts[i]);
  }
}

Value Frame::evaluate(const Expression& expression) {
  const Descent descent;
  const uint32_t outer_line = std::exchange(line_, expression.line);
  Value result = compute(expression);
  line_ = outer_line;
  return result;
}

Value Frame::compute(const Expression& expression) {
  const std::vector<Expression>& operands = expression.operands;
  switch (expression.kind) {
    case Form::kConstant: return expression.value;
    case Form::kName: return at(expression.slot).or_named(expression.value);
    case Form::kList: return Value::list(evaluate_operands(expression));
    case Form::kTuple: return Value::tuple(evaluate_operands(expression));
    case Form::kDict: return compute_dict(expression);
    case Form::kAttribute: return get_attribute(evaluate(operands[0]), expression.value);
    case Form::kSlice: return compute_slice(expression);
    case Form::kNot: return Value::boolean(!evaluate(operands[0]).truthy());
    case Form::kNegate: return negate(evaluate(operands[0]));
    case Form::kPositive: return positive(evaluate(operands[0]));
    case Form::kItem:
    case Form::kArithmetic:
    case Form::kAnd:
    case Form::kOr: return compute_binary(expression);
    case Form::kConcatenation: return compute_concatenation(expression);
    case Form::kConditional: return evaluate(operands[evaluate(operands[0]).truthy() ? 1 : 2]);
    case Form::kComparisons: return compute_comparisons(expression);
    case Form::kCall:
    case Form::kFilter:
    case Form::kTest: return compute_call(expression);
    case Form::kComparand:
    case Form::kNamedArgument:
    case Form::kSpreadItems:
    case Form::kSpreadEntries: break;
  }
  return evaluate(operands[0]);
}

Value Frame::compute_binary(const Expression& expression) {
  Value left = evaluate(expression.operands[0]);
  if (expression.kind == (left.truthy() ? Form::kOr : Form::kAnd)) return left;
  Value right = evaluate(expression.operands[1]);
  if (expression.kind == Form::kItem) return get_item(left, right);
  if (expression.kind == Form::kArithmetic) return apply(expression.op, left, right);
  return right;
}

Value Frame::compute_slice(const Expression& expression) {
  const Values parts = evaluate_operands(expression);
  return get_slice(parts[0], parts[1], parts[2], parts[3]);
}

Value Frame::compute_comparisons(const Expression& expression) {
  Value left = evaluate(expression.operands[0]);
  for (const Expression& link : std::span(expression.operands).subspan(1)) {
    Value right = evaluate(link.operands[0]);
    if (!compare(link.comparison, left, right)) return Value::boolean(false);
    left = std::move(right);
  }
  return Value::boolean(true);
}

Value Frame::compute_concatenation(const Expression& expression) {
  Text joined;
  for (const Expression& piece : expression.operands) write_str(joined, evaluate(piece));
  return Value::string(std::move(joined));
}

Value Frame::compute_dict(const Expression& expression) {
  const Values parts = evaluate_operands(expression);
  Dict entries;
  for (size_t i = 0; i < parts.size(); i += 2) entries.set(parts[i], parts[i + 1]);
  return Value::dict(std::move(entries));
}

Value Frame::compute_call(const Expression& expression) {
  const Value first = evaluate(expression.operands[0]);
  const Arguments arguments = evaluate_arguments(expression);
  if (expression.kind == Form::kCall) return call(first, arguments);
  if (expression.builtin != nullptr) return (*expression.builtin)(first, arguments);
  const std::string_view name = expression.value.view();
  return (expression.kind == Form::kFilter ? filter_named(name) : test_named(name))(first, arguments);
}

Values Frame::evaluate_operands(const Expression& expression) {
  Values values;
  values.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) values.push_back(evaluate(operand));
  return values;
}

Arguments Frame::evaluate_arguments(const Expression& call) {
  Arguments arguments;
  for (const Expression& operand : std::span(call.operands).subspan(1)) {
    const Value value = evaluate(operand);
    if (operand.kind == Form::kNamedArgument) {
      arguments.add_keyword(operand.value, value);
    } else if (operand.kind == Form::kSpreadEntries) {
      for (const auto& [name, entry] : value.entries()) arguments.add_keyword(name, entry);
    } else if (operand.kind == Form::kSpreadItems) {
      for (const Value& item : collect(value)) arguments.positional.push_back(item);
    } else {
      arguments.positional.push_back(value);
    }
  }
  return arguments;
}

}  // namespace triga::jinja
