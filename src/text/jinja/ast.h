// A parsed template. The parser builds it, resolve() fills in the fields marked so, and then it never
// changes.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "text/jinja/compare.h"
#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace triga::jinja {

struct Builtin;

// Where a variable lives. Each call of a macro or of a recursive loop has a frame of slots, and `level`
// counts how deeply that is nested in the source. Level 0 holds the globals, and level 1 is the template's.
struct Slot {
  uint32_t level = 0;
  uint32_t index = 0;
};

struct Expression {
  // The comments list the operands.
  enum class Kind : uint8_t {
    kConstant,
    kName,
    kList,           // items
    kTuple,          // items
    kDict,           // key, value, key, value, ...
    kAttribute,      // owner
    kItem,           // owner, key
    kSlice,          // owner, start, stop, step
    kNot,            // operand
    kNegate,         // operand
    kPositive,       // operand
    kArithmetic,     // left, right
    kConcatenation,  // pieces
    kAnd,            // left, right
    kOr,             // left, right
    kConditional,    // condition, if true, if false
    kComparisons,    // first, then a kComparand for each link of a chain such as a < b < c
    kComparand,      // right side
    kCall,           // callee, arguments
    kFilter,         // subject, arguments
    kTest,           // subject, arguments
    kNamedArgument,  // value
    kSpreadItems,    // the value after *
    kSpreadEntries,  // the value after **
  };

  Kind kind = Kind::kConstant;
  uint32_t line = 0;
  uint32_t height = 1;
  Operator op{};            // kArithmetic
  Comparison comparison{};  // kComparand
  Value value;              // a constant, or the name of a variable, attribute, filter, test or argument
  std::vector<Expression> operands;

  Slot slot;                         // resolved: kName
  const Builtin* builtin = nullptr;  // resolved: kFilter and kTest; null when Jinja has none by the name
};

// A kName, a kTuple of targets, or a kAttribute of a namespace.
using Target = Expression;

struct Statement;
using Body = std::vector<Statement>;

// Statements with variables of their own, which start afresh each time the scope is entered.
struct Scope {
  struct Local {
    Slot slot;
    std::optional<Slot> outer;  // gives the first value; with none, the variable starts undefined
  };

  std::vector<Target> parameters;  // assigned by whoever enters the scope
  Body body;
  std::vector<Local> locals;  // resolved
};

// Text is printed as a constant.
struct Print {
  Expression value;
};

struct If {
  struct Branch {
    Expression condition;  // constant true for `else`
    Body body;
  };

  std::vector<Branch> branches;
};

struct For {
  Expression items;
  std::optional<Expression> condition;
  Scope filter;  // parameters: the target; the condition is evaluated here
  Scope each;    // parameters: the target, and `loop`
  Scope otherwise;
  bool recursive = false;
  size_t frame_size = 0;  // resolved, if recursive
};

struct Set {
  Target target;
  Expression value;
};

// A set block, or without a target a filter block.
struct Capture {
  std::optional<Target> target;
  Scope scope;        // parameters: a hidden variable, which gets what the body printed
  Expression result;  // that variable, through any filters
};

struct With {
  std::vector<Expression> values;
  Scope scope;  // parameters: a target for each value
};

struct Macro {
  Value name;
  Scope scope;  // parameters: those declared, then those of the three below that it has
  size_t declared = 0;
  std::vector<Expression> defaults;  // of the last of those declared
  bool takes_caller = false;
  bool takes_kwargs = false;
  bool takes_varargs = false;
  size_t frame_size = 0;  // resolved
};

struct DefineMacro {
  Target target;
  Macro macro;
};

struct CallBlock {
  Expression call;
  Macro caller;
};

enum class Flow { kNext, kBreak, kContinue };

struct Statement {
  uint32_t line = 0;
  std::variant<Print, If, For, Set, Capture, With, DefineMacro, CallBlock, Flow> action;
};

struct Program {
  Scope scope;
  size_t frame_size = 0;       // resolved
  std::vector<Value> globals;  // resolved: the name of each slot of level 0
};

}  // namespace triga::jinja
