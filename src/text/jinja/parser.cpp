// Jinja's statements.
#include "text/jinja/parser.h"

#include <algorithm>
#include <set>
#include <utility>

#include "text/jinja/errors.h"
#include "text/jinja/expression_parser.h"

namespace triga::jinja {
namespace {

using Form = Expression::Kind;
using Action = decltype(Statement::action);

class Parser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  // Up to the end of the template, or up to the word of a tag that is one of `enders`.
  Body parse_statements(std::initializer_list<std::string_view> enders = {}) {
    const Nesting nesting(*this);
    Body body;
    while (peek().kind != Token::Kind::kEnd) {
      const uint32_t start = peek().line;
      if (peek().kind == Token::Kind::kText) {
        body.push_back({start, Print{constant(Value::string(next().text))}});
      } else if (accept("{{")) {
        body.push_back({start, Print{parse_bare_tuple()}});
        expect("}}");
      } else {
        expect("{%");
        if (std::ranges::any_of(enders, [&](std::string_view word) { return sees(word); })) return body;
        body.push_back({start, parse_tag(enders)});
        expect("%}");
      }
    }
    if (enders.size() > 0) reject_token(quote(*enders.begin()));
    return body;
  }

 private:
  Action parse_tag(std::initializer_list<std::string_view> enders) {
    const std::string_view word = expect_name();
    if (word == "if") return parse_if();
    if (word == "for") return parse_for();
    if (word == "set") return parse_set();
    if (word == "filter") return parse_capture(std::nullopt, "endfilter");
    if (word == "with") return parse_with();
    if (word == "macro") return parse_define_macro();
    if (word == "call") return parse_call_block();
    if (word == "print") return Print{parse_expression()};
    // transformers uses it to find the assistant's tokens for training. It prints its body.
    if (word == "generation") return With{.scope = {.body = parse_function_body("endgeneration")}};
    if (word == "break" || word == "continue") {
      if (!in_loop_) reject("{} is outside any loop", word);
      return word == "break" ? Flow::kBreak : Flow::kContinue;
    }
    for (const std::string_view known : {"autoescape", "block", "extends", "from", "import", "include"}) {
      if (word == known) unsupported(fmt::format("the tag {}", quote(word)));
    }
    if (enders.size() == 0) reject("unexpected tag {}", quote(word));
    reject("unexpected tag {}; the open block ends with {}", quote(word), quote(*enders.begin()));
  }

  // The end of the opening tag, and what follows. The first of `enders` closes the block.
  Body parse_body(std::initializer_list<std::string_view> enders) {
    accept(":");
    expect("%}");
    return parse_statements(enders);
  }

  Body parse_last_body(std::string_view ender) {
    Body body = parse_body({ender});
    expect(ender);
    return body;
  }

  // No break can leave it.
  Body parse_function_body(std::string_view ender) {
    const bool was_in_loop = std::exchange(in_loop_, false);
    Body body = parse_last_body(ender);
    in_loop_ = was_in_loop;
    return body;
  }

  Target parse_variable() {
    const std::string_view name = expect_name();
    for (const std::string_view reserved : {"true", "false", "none", "True", "False", "None"}) {
      if (name == reserved) reject("cannot assign to {}", name);
    }
    if (name == "loop" && open_loops_ > 0) reject("cannot assign to `loop` in a loop");
    return variable(name);
  }

  Target parse_target(bool with_namespace = false) {
    const Nesting nesting(*this);
    std::vector<Target> targets;
    do {
      if (!targets.empty() && sees(")")) break;
      if (accept("(")) {
        targets.push_back(parse_target());
        expect(")");
      } else if (with_namespace && sees(".", 1)) {
        Expression owner = variable(expect_name());
        expect(".");
        targets.push_back(
            node(Form::kAttribute, operands_of(std::move(owner)), Value::string(expect_name())));
      } else {
        targets.push_back(parse_variable());
      }
      if (targets.size() == 1 && !sees(",")) return std::move(targets[0]);
    } while (accept(","));
    return node(Form::kTuple, std::move(targets));
  }

  If parse_if() {
    If result;
    do {
      Expression condition = parse_bare_tuple(false);
      result.branches.push_back({std::move(condition), parse_body({"endif", "elif", "else"})});
    } while (accept("elif"));
    if (accept("else")) result.branches.push_back({constant(Value::boolean(true)), parse_body({"endif"})});
    expect("endif");
    return result;
  }

  For parse_for() {
    For result;
    ++open_loops_;
    const Target target = parse_target();
    result.filter.parameters = {target};
    result.each.parameters = {target, variable("loop")};
    expect("in");
    result.items = parse_bare_tuple(false);
    if (accept("if")) result.condition = parse_expression();
    result.recursive = accept("recursive");

    const bool was_in_loop = std::exchange(in_loop_, true);
    result.each.body = parse_body({"endfor", "else"});
    in_loop_ = was_in_loop && !result.recursive;
    if (accept("else")) result.otherwise.body = parse_body({"endfor"});
    in_loop_ = was_in_loop;
    expect("endfor");
    --open_loops_;
    return result;
  }

  Action parse_set() {
    Target target = parse_target(true);
    if (accept("=")) return Set{std::move(target), parse_bare_tuple()};
    return parse_capture(std::move(target), "endset");
  }

  Capture parse_capture(std::optional<Target> target, std::string_view ender) {
    Capture capture{.target = std::move(target), .result = variable("(body)")};
    capture.scope.parameters = {capture.result};
    if (!capture.target) capture.result = parse_filter(std::move(capture.result));
    while (accept("|")) capture.result = parse_filter(std::move(capture.result));
    capture.scope.body = parse_last_body(ender);
    return capture;
  }

  With parse_with() {
    With result;
    while (!sees("%}")) {
      if (!result.values.empty()) expect(",");
      result.scope.parameters.push_back(parse_target());
      expect("=");
      result.values.push_back(parse_expression());
    }
    result.scope.body = parse_last_body("endwith");
    return result;
  }

  void parse_signature(Macro& macro) {
    std::set<std::string_view> names;
    expect("(");
    for (; !accept(")"); ++macro.declared) {
      if (macro.declared > 0) expect(",");
      macro.scope.parameters.push_back(parse_variable());
      const std::string_view name = macro.scope.parameters.back().value.view();
      if (!names.insert(name).second) reject("two parameters are named {}", quote(name));
      if (accept("=")) {
        macro.defaults.push_back(parse_expression());
      } else if (!macro.defaults.empty()) {
        reject("the parameter {} has no default, but follows one that has", quote(name));
      }
    }
  }

  // A macro takes `caller`, `kwargs` and `varargs` if its body reads them.
  void parse_macro_body(Macro& macro, std::string_view ender) {
    const size_t callers = reads_of("caller");
    const size_t kwargs = reads_of("kwargs");
    const size_t varargs = reads_of("varargs");
    macro.scope.body = parse_function_body(ender);
    const auto add_if_read = [&](std::string_view name, size_t reads_before) {
      const auto is_it = [&](const Target& parameter) { return parameter.value.view() == name; };
      if (reads_of(name) == reads_before || std::ranges::any_of(macro.scope.parameters, is_it)) return false;
      macro.scope.parameters.push_back(variable(name));
      return true;
    };
    macro.takes_caller = add_if_read("caller", callers);
    macro.takes_kwargs = add_if_read("kwargs", kwargs);
    macro.takes_varargs = add_if_read("varargs", varargs);
  }

  DefineMacro parse_define_macro() {
    DefineMacro result{.target = parse_variable()};
    result.macro.name = result.target.value;
    parse_signature(result.macro);
    parse_macro_body(result.macro, "endmacro");
    return result;
  }

  CallBlock parse_call_block() {
    CallBlock result{.caller = {.name = Value::string("caller")}};
    if (sees("(")) parse_signature(result.caller);
    result.call = parse_expression();
    if (result.call.kind != Form::kCall) reject("a call block needs a call");
    parse_macro_body(result.caller, "endcall");
    return result;
  }

  bool in_loop_ = false;   // a break would leave one
  size_t open_loops_ = 0;  // around here in the source
};

}  // namespace

Program parse(std::span<const Token> tokens, uint32_t& line) {
  return {.scope = {.body = Parser(tokens, line).parse_statements()}};
}

}  // namespace triga::jinja
