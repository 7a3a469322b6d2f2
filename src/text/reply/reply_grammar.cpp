#include "text/reply/reply_grammar.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "text/reply/parameters.h"

namespace triga::reply {
namespace {

using grammar::Builder;
using grammar::Rule;

constexpr std::string_view kValueEnd = "\n</parameter>";
// A Llama call has no tag. Text that lacks this is free, so a reply is known to be a call only here.
constexpr std::string_view kLlamaArgumentsKey = "\"parameters\":";

class ReplyRules {
 public:
  ReplyRules(const ReplyRequest& request, const Format& format, Builder& builder)
      : request_(request), format_(format), b_(builder) {}

  Rule reply() {
    const Rule rest = answer();
    if (format_.thinking == Thinking::kNone) return rest;
    const Tag &open = format_.think_open, &close = format_.think_close;
    Rule thought =
        close.token ? b_.sequence({b_.text(), b_.token(*close.token)}) : b_.text_through(close.text);
    thought = b_.sequence({thought, b_.space()});
    if (format_.thinking == Thinking::kPossible) {
      thought = maybe(b_.sequence({open.token ? b_.token(*open.token) : b_.literal(open.text), thought}));
    }
    return b_.sequence({thought, rest});
  }

 private:
  Rule maybe(Rule rule) { return b_.repeat(rule, 0, 1); }
  Rule any_number(Rule rule) { return b_.repeat(rule, 0, Builder::kUnbounded); }
  Rule json(const Json& schema, std::string_view path) { return b_.json({schema, schema, path}); }

  Rule token_or_spelled(const Tag& tag) {
    return tag.token ? b_.choice({b_.token(*tag.token), b_.literal(tag.text)}) : b_.literal(tag.text);
  }

  Rule answer() {
    if (request_.must_call) return calls();
    if (request_.answer) {
      const Rule value = json(*request_.answer->node, request_.answer->path);
      return request_.callable.empty() ? value : b_.choice({value, calls()});
    }
    if (format_.style == CallStyle::kLlama) return b_.choice({b_.text(kLlamaArgumentsKey), calls()});
    const Rule text = b_.text(kCallOpen);
    return b_.sequence({text, request_.one_call ? maybe(call()) : any_number(b_.sequence({call(), text}))});
  }

  Rule calls() {
    const Rule one = call();
    if (request_.one_call) return one;
    const Rule separator = format_.style == CallStyle::kLlama
                               ? b_.choice({b_.literal("\n"), b_.literal(";"), b_.literal("; ")})
                               : maybe(b_.literal("\n"));
    // A model that ends its line must not find that it has promised another call.
    return b_.sequence({one, any_number(b_.sequence({separator, one})), b_.repeat(b_.literal("\n"), 0, 2)});
  }

  Rule call() {
    std::vector<Rule> options;
    options.reserve(request_.callable.size());
    for (const RequestedTool& tool : request_.callable) options.push_back(from_name(tool));
    const Rule tool = b_.choice(options);
    if (format_.style == CallStyle::kLlama) return llama_call(tool);
    const bool is_xml = format_.style == CallStyle::kQwenXml;
    // White space is a free choice only where tags are spelled: such a model has not learnt the layout.
    const Rule gap = is_xml || format_.call_open.token ? b_.literal("\n") : maybe(b_.literal("\n"));
    return b_.sequence({token_or_spelled(format_.call_open), gap,
                        b_.literal(is_xml ? "<function=" : R"({"name": ")"), tool,
                        b_.literal(is_xml ? "</function>" : "}"), gap, token_or_spelled(format_.call_close)});
  }

  // Free text may have begun in any of the layouts that these models write.
  Rule llama_call(Rule tool) {
    const Rule gap = b_.space();
    const Rule type = b_.sequence({b_.literal(R"("type":)"), gap, b_.literal(R"("function",)"), gap});
    const Rule object = b_.sequence({b_.literal("{"), gap, maybe(type), b_.literal(R"("name":)"), gap,
                                     b_.literal("\""), tool, gap, b_.literal("}")});
    return format_.call_open.token ? b_.sequence({maybe(b_.token(*format_.call_open.token)), object})
                                   : object;
  }

  // From the first byte of the name to the last of the arguments.
  Rule from_name(const RequestedTool& tool) {
    const bool is_enforced = tool.strict || request_.must_call;
    const Rule name = b_.literal(tool.name);
    if (format_.style == CallStyle::kQwenXml) {
      return b_.sequence(
          {name, b_.literal(">\n"), is_enforced ? xml_parameters(tool) : any_xml_parameters()});
    }
    const Json& schema = is_enforced ? *schemas_.emplace_back(object_schema(tool)) : any_object_schema();
    const Rule arguments = json(schema, tool.parameters.path);
    if (format_.style == CallStyle::kHermes)
      return b_.sequence({name, b_.literal(R"(", "arguments": )"), arguments});
    return b_.sequence(
        {name, b_.literal("\","), b_.space(), b_.literal(kLlamaArgumentsKey), b_.space(), arguments});
  }

  Rule xml_parameters(const RequestedTool& tool) {
    const auto parameters = list_parameters(tool);
    if (!parameters) return any_xml_parameters();
    std::vector<Rule> parts;
    for (const auto& [name, schema, required] : *parameters) {
      if (name.find('>') != std::string_view::npos) {
        fail(ErrorKind::kUnsupported, "{} has a > in its name, which a call in XML cannot hold", schema.path);
      }
      const Rule value = b_.bare_value_through({*schema.node, *tool.parameters.node, schema.path}, kValueEnd);
      const Rule part =
          b_.sequence({b_.literal(fmt::format("<parameter={}>\n", name)), value, b_.literal("\n")});
      parts.push_back(required ? part : maybe(part));
    }
    return b_.sequence(parts);
  }

  Rule any_xml_parameters() {
    const Rule newline = b_.literal("\n");
    return any_number(b_.sequence(
        {b_.literal("<parameter="), b_.text_through(">"), newline, b_.text_through(kValueEnd), newline}));
  }

  const ReplyRequest& request_;
  const Format& format_;
  Builder& b_;
  std::vector<std::shared_ptr<const Json>> schemas_;  // the builder knows a schema by its address
};

}  // namespace

bool needs_grammar(const ReplyRequest& request) {
  return request.must_call || request.answer || std::ranges::any_of(request.callable, &RequestedTool::strict);
}

std::shared_ptr<const grammar::Grammar> make_reply_grammar(
    const ReplyRequest& request, const Format& format,
    const std::function<std::shared_ptr<const grammar::TokenTable>()>& tokens) {
  Builder builder;
  ReplyRules rules(request, format, builder);
  const Rule root = rules.reply();
  return std::move(builder).finish(root, tokens());
}

}  // namespace triga::reply
