#include "text/jinja/resolver.h"

#include <map>
#include <string_view>
#include <utility>

#include "text/jinja/builtins.h"

namespace triga::jinja {
namespace {

using Form = Expression::Kind;

// Hands out the slots of one frame.
struct FrameLayout {
  uint32_t level;
  size_t& size;

  Slot add() const { return {level, static_cast<uint32_t>(size++)}; }
};

struct Context {
  Program& program;
  uint32_t& line;
  std::map<std::string_view, Slot> globals;
};

// Resolves one scope. An inner scope sees every name of this one, even those that come after it, so the
// statements are visited twice: first to declare the names, and then to bind them and go inside.
class ScopeResolver {
 public:
  ScopeResolver(Context& context, const ScopeResolver* outer, FrameLayout frame, Scope& scope)
      : context_(context), outer_(outer), frame_(frame), scope_(scope) {}

  // `before` are evaluated in the scope ahead of its body, and `after` behind it.
  void run(std::span<Expression> before = {}, std::span<Expression> after = {}) {
    for (Target& parameter : scope_.parameters) add_parameter(parameter);
    for (const Pass pass : {Pass::kDeclare, Pass::kBind}) {
      pass_ = pass;
      for (Expression& expression : before) read(expression);
      visit(scope_.body);
      for (Expression& expression : after) read(expression);
    }
  }

 private:
  enum class Pass { kDeclare, kBind };

  struct Binding {
    Slot slot;
    bool is_local;
  };

  std::optional<Slot> find(std::string_view name) const {
    if (const auto found = names_.find(name); found != names_.end()) return found->second.slot;
    return outer_ != nullptr ? outer_->find(name) : std::nullopt;
  }

  Slot find_or_global(const Value& name) {
    if (const std::optional<Slot> slot = find(name.view())) return *slot;
    std::vector<Value>& globals = context_.program.globals;
    const auto [entry, is_new] =
        context_.globals.try_emplace(name.view(), Slot{0, static_cast<uint32_t>(globals.size())});
    if (is_new) globals.push_back(name);
    return entry->second;
  }

  Slot add_local(const Value& name, std::optional<Slot> first_value) {
    const Slot slot = frame_.add();
    scope_.locals.push_back({slot, first_value});
    names_.insert_or_assign(name.view(), Binding{slot, true});
    return slot;
  }

  void add_parameter(Target& target) {
    if (target.kind == Form::kName) target.slot = add_local(target.value, std::nullopt);
    for (Target& part : target.operands) add_parameter(part);
  }

  void read(Expression& expression) {
    if (expression.kind == Form::kName) {
      expression.slot = find_or_global(expression.value);
      names_.try_emplace(expression.value.view(), Binding{expression.slot, false});
    } else if (expression.kind == Form::kFilter || expression.kind == Form::kTest) {
      bind_builtin(expression);
    }
    const bool was_conditional = conditional_;
    conditional_ = conditional_ || expression.kind == Form::kConditional;
    for (Expression& operand : expression.operands) read(operand);
    conditional_ = was_conditional;
  }

  // Under a condition, an unknown name is an error only if it is reached.
  void bind_builtin(Expression& expression) {
    const std::string_view name = expression.value.view();
    context_.line = expression.line;
    if (expression.kind == Form::kFilter) {
      expression.builtin = conditional_ ? find_filter(name) : &filter_named(name);
    } else {
      expression.builtin = conditional_ ? find_test(name) : &test_named(name);
    }
  }

  void assign(Target& target) {
    if (target.kind == Form::kAttribute) return read(target);
    for (Target& part : target.operands) assign(part);
    if (target.kind != Form::kName) return;
    const std::string_view name = target.value.view();
    if (const auto found = names_.find(name); found != names_.end() && found->second.is_local) {
      target.slot = found->second.slot;
    } else {
      // A name that is sure to be assigned before it is read hides the global from the scope's start.
      target.slot = add_local(target.value, conditional_ ? find_or_global(target.value) : find(name));
    }
  }

  void enter(Scope& scope, FrameLayout frame, std::span<Expression> before = {},
             std::span<Expression> after = {}) {
    if (pass_ == Pass::kBind) ScopeResolver(context_, this, frame, scope).run(before, after);
  }

  void enter(Macro& macro) { enter(macro.scope, {frame_.level + 1, macro.frame_size}, macro.defaults); }

  void visit(Body& body) {
    for (Statement& statement : body)
      std::visit([this](auto& action) { this->visit(action); }, statement.action);
  }

  void visit(Flow /*flow*/) {}
  void visit(Print& print) { read(print.value); }

  void visit(If& choice) {
    const bool was_conditional = std::exchange(conditional_, true);
    for (If::Branch& branch : choice.branches) {
      read(branch.condition);
      visit(branch.body);
    }
    conditional_ = was_conditional;
  }

  void visit(For& loop) {
    read(loop.items);
    const FrameLayout frame = loop.recursive ? FrameLayout{frame_.level + 1, loop.frame_size} : frame_;
    if (loop.condition) enter(loop.filter, frame, {&*loop.condition, 1});
    enter(loop.each, frame);
    enter(loop.otherwise, frame);
  }

  void visit(Set& set) {
    read(set.value);
    assign(set.target);
  }

  void visit(Capture& capture) {
    if (capture.target) assign(*capture.target);
    enter(capture.scope, frame_, {}, {&capture.result, 1});
  }

  void visit(With& with) {
    for (Expression& value : with.values) read(value);
    enter(with.scope, frame_);
  }

  void visit(DefineMacro& definition) {
    assign(definition.target);
    enter(definition.macro);
  }

  void visit(CallBlock& block) {
    read(block.call);
    enter(block.caller);
  }

  Context& context_;
  const ScopeResolver* outer_;
  FrameLayout frame_;
  Scope& scope_;
  std::map<std::string_view, Binding> names_;  // all that this scope mentions; the keys view the program
  Pass pass_ = Pass::kDeclare;
  bool conditional_ = false;
};

}  // namespace

void resolve(Program& program, uint32_t& line) {
  Context context{program, line};
  ScopeResolver(context, nullptr, {1, program.frame_size}, program.scope).run();
}

}  // namespace triga::jinja
