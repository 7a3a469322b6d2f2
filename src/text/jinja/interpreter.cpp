#include "text/jinja/interpreter.h"

#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/errors.h"
#include "text/jinja/frame.h"
#include "text/jinja/loop.h"
#include "text/jinja/print.h"

namespace triga::jinja {
namespace {

// Counts a call of a macro or of a recursive loop while it lasts.
class CallInProgress {
 public:
  explicit CallInProgress(size_t& depth) : depth_(depth) {
    if (depth == kMaxCallDepth) {
      fail(ErrorKind::kLimitExceeded, "calls nest deeper than the limit of {} levels", kMaxCallDepth);
    }
    ++depth_;
  }
  ~CallInProgress() { --depth_; }
  CallInProgress(const CallInProgress&) = delete;
  CallInProgress& operator=(const CallInProgress&) = delete;

 private:
  size_t& depth_;
};

// Assigns the macro's parameters in its fresh frame. One with no argument and no default stays undefined.
void pass_arguments(const Macro& macro, const Arguments& arguments, Frame& frame) {
  const std::vector<Target>& parameters = macro.scope.parameters;
  const size_t named_from = std::min(arguments.positional.size(), macro.declared);
  for (size_t i = 0; i < named_from; ++i) frame.assign(parameters[i], arguments.positional[i]);

  const auto named =
      std::span(parameters).first(macro.declared + (macro.takes_caller ? 1 : 0)).subspan(named_from);
  Dict extra;
  for (const auto& [name, value] : arguments.keywords) {
    const auto match =
        std::ranges::find_if(named, [&](const Target& each) { return equal(each.value, name); });
    if (match != named.end()) {
      frame.assign(*match, value);
    } else if (macro.takes_kwargs) {
      extra.set(name, value);
    } else {
      reject("the macro {} cannot take the argument {}", quote(macro.name.view()), quote(name.view()));
    }
  }

  size_t next = named_from + named.size();
  if (macro.takes_kwargs) frame.assign(parameters[next++], Value::dict(std::move(extra)));
  if (macro.takes_varargs) {
    frame.assign(parameters[next], Value::tuple(arguments.after(macro.declared).positional));
  } else if (arguments.positional.size() > macro.declared) {
    reject("the macro {} takes at most {} arguments, not {}", quote(macro.name.view()), macro.declared,
           arguments.positional.size());
  }

  const size_t defaults_from = macro.declared - macro.defaults.size();
  for (size_t i = std::max(named_from, defaults_from); i < macro.declared; ++i) {
    if (arguments.keywords.find(parameters[i].value) == nullptr) {
      frame.assign(parameters[i], frame.evaluate(macro.defaults[i - defaults_from]));
    }
  }
}

// Runs statements in one frame, printing to one text.
class Executor {
 public:
  Executor(Frame& frame, Text& out, size_t& call_depth) : frame_(frame), out_(out), call_depth_(call_depth) {}

  Flow run(const Body& body) {
    const Descent descent;
    for (const Statement& statement : body) {
      spend();
      frame_.line() = statement.line;
      const Flow flow =
          std::visit([this](const auto& action) { return this->run(action); }, statement.action);
      if (flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

 private:
  static Flow run(Flow flow) { return flow; }

  Flow run(const Print& print) {
    write_str(out_, frame_.evaluate(print.value));
    return Flow::kNext;
  }

  Flow run(const If& choice) {
    for (const If::Branch& branch : choice.branches) {
      if (frame_.evaluate(branch.condition).truthy()) return run(branch.body);
    }
    return Flow::kNext;
  }

  Flow run(const Set& set) {
    frame_.assign(set.target, frame_.evaluate(set.value));
    return Flow::kNext;
  }

  Flow run(const Capture& capture) {
    Text printed;
    frame_.enter(capture.scope);
    const Flow flow = Executor(frame_, printed, call_depth_).run(capture.scope.body);
    if (flow != Flow::kNext) return flow;
    frame_.assign(capture.scope.parameters[0], Value::string(std::move(printed)));
    const Value result = frame_.evaluate(capture.result);
    if (capture.target) {
      frame_.assign(*capture.target, result);
    } else {
      out_.append(result.text());
    }
    return Flow::kNext;
  }

  Flow run(const With& with) {
    frame_.enter(with.scope);
    for (size_t i = 0; i < with.values.size(); ++i) {
      frame_.assign(with.scope.parameters[i], frame_.evaluate(with.values[i]));
    }
    return run(with.scope.body);
  }

  Flow run(const DefineMacro& definition) {
    frame_.assign(definition.target, make_closure(definition.macro));
    return Flow::kNext;
  }

  Flow run(const CallBlock& block) {
    const Value callee = frame_.evaluate(block.call.operands[0]);
    Arguments arguments = frame_.evaluate_arguments(block.call);
    arguments.add_keyword(block.caller.name, make_closure(block.caller));
    out_.append(call(callee, arguments).text());
    return Flow::kNext;
  }

  Flow run(const For& loop) {
    const Value items = frame_.evaluate(loop.items);
    if (!loop.recursive) return run_loop(loop, items, 0, nullptr);
    out_.append(call_loop(loop, items, 0).text());
    return Flow::kNext;
  }

  Value call_loop(const For& loop, const Value& items, size_t depth) {
    const CallInProgress in_progress(call_depth_);
    const auto frame = make_metered<Frame>(frame_, loop.frame_size);
    Text printed;
    Executor(*frame, printed, call_depth_).run_loop(loop, items, depth, [&](const Arguments& arguments) {
      return call_loop(loop, *arguments.bind({"iterable"}, 1)[0], depth + 1);
    });
    return Value::string(std::move(printed));
  }

  Flow run_loop(const For& loop, const Value& items, size_t depth, Callback recurse) {
    const auto state = make_metered<Loop>(filtered(loop, items), depth, std::move(recurse));
    const Loop::Closer closer(state.get());
    const Value variable = Value::object(state);
    bool completed_one = false;  // to Jinja, a pass that breaks or continues does not count against `else`
    while (const std::optional<Value> item = state->advance()) {
      frame_.enter(loop.each);
      frame_.assign(loop.each.parameters[0], *item);
      frame_.assign(loop.each.parameters[1], variable);
      const Flow flow = run(loop.each.body);
      if (flow == Flow::kBreak) break;
      completed_one = completed_one || flow == Flow::kNext;
    }
    if (completed_one) return Flow::kNext;
    frame_.enter(loop.otherwise);
    return run(loop.otherwise.body);
  }

  Cursor filtered(const For& loop, const Value& items) {
    if (!loop.condition) return iterate(items);
    return [this, &loop, next = iterate(items)]() -> std::optional<Value> {
      while (std::optional<Value> item = next()) {
        frame_.enter(loop.filter);
        frame_.assign(loop.filter.parameters[0], *item);
        if (frame_.evaluate(*loop.condition).truthy()) return item;
      }
      return std::nullopt;
    };
  }

  // The frame holds the macro, so the macro does not hold the frame.
  Value make_closure(const Macro& macro) {
    return make_function(
        [&macro, &depth = call_depth_, home = frame_.weak_from_this()](const Arguments& arguments) {
          const std::shared_ptr<Frame> outer = home.lock();
          if (!outer) unsupported("calling a macro after the macro that defined it has returned");
          const CallInProgress in_progress(depth);
          const auto frame = make_metered<Frame>(*outer, macro.frame_size);
          frame->enter(macro.scope);
          pass_arguments(macro, arguments, *frame);
          Text printed;
          Executor(*frame, printed, depth).run(macro.scope.body);
          return Value::string(std::move(printed));
        });
  }

  Frame& frame_;
  Text& out_;
  size_t& call_depth_;
};

}  // namespace

Text interpret(const Program& program, const Dict& variables, uint32_t& line) {
  Namespaces namespaces;
  Values slots;
  for (const Value& name : program.globals) {
    const Value* given = variables.find(name);
    slots.push_back(given != nullptr ? *given : find_global(name.view(), namespaces).value_or(Value()));
  }
  Frame globals(std::move(slots), line);
  const auto frame = make_metered<Frame>(globals, program.frame_size);
  frame->enter(program.scope);
  Text printed;
  size_t call_depth = 0;
  Executor(*frame, printed, call_depth).run(program.scope.body);
  return printed;
}

}  // namespace triga::jinja
