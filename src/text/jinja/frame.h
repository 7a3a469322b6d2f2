// The variables of a running template, and the evaluation of expressions among them.
#pragma once

#include <cstdint>
#include <memory>

#include "text/jinja/arguments.h"
#include "text/jinja/ast.h"

namespace triga::jinja {

// Lives as long as the call that made it, which ends before that of its outer frame does.
class Frame : public std::enable_shared_from_this<Frame> {
 public:
  // The globals. When anything throws, `line` is where.
  Frame(Values slots, uint32_t& line) : slots_(std::move(slots)), line_(line) {}
  Frame(Frame& outer, size_t size)
      : outer_(&outer), level_(outer.level_ + 1), slots_(size), line_(outer.line_) {}

  uint32_t& line() { return line_; }

  void enter(const Scope& scope);
  void assign(const Target& target, const Value& value);
  Value evaluate(const Expression& expression);

  // Those of a call, a filter or a test.
  Arguments evaluate_arguments(const Expression& call);

 private:
  Value& at(Slot slot);
  Value compute(const Expression& expression);
  Value compute_binary(const Expression& expression);
  Value compute_slice(const Expression& expression);
  Value compute_comparisons(const Expression& expression);
  Value compute_concatenation(const Expression& expression);
  Value compute_dict(const Expression& expression);
  Value compute_call(const Expression& expression);
  Values evaluate_operands(const Expression& expression);

  Frame* outer_ = nullptr;
  uint32_t level_ = 0;
  Values slots_;
  uint32_t& line_;
};

}  // namespace triga::jinja
