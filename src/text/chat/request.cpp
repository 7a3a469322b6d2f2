#include "text/chat/request.h"

#include <algorithm>
#include <span>
#include <string>

#include "base/error.h"
#include "text/jinja/from_json.h"

namespace triga::chat {
namespace {

using jinja::Dict;
using jinja::Origin;
using jinja::Value;
using jinja::Values;
using Kind = Value::Kind;

// A template may build a control token from a role, as in '<|' + role + '|>', so these count as its own text.
// Any other role stays the request's: "end" would otherwise give <|end|>.
constexpr std::string_view kKnownRoles[] = {"system", "developer", "user",    "assistant",  "model",
                                            "tool",   "function",  "ipython", "observation"};

// The first is the one that most templates read.
constexpr std::string_view kReasoningNames[] = {"reasoning_content", "thinking", "reasoning"};

// To transformers these are options, not variables.
constexpr std::string_view kReservedVariables[] = {"messages", "tools", "add_generation_prompt",
                                                   "continue_final_message", "chat_template"};

bool lists(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

std::string_view json_type(const Value& value) {
  if (value.is(Kind::kDict)) return "an object";
  if (value.is(Kind::kList)) return "an array";
  if (value.is(Kind::kBool)) return "a boolean";
  if (value.is_string()) return "a string";
  return value.is_none() ? "null" : "a number";
}

[[noreturn]] void refuse(std::string_view path, std::string_view expected, const Value& value) {
  fail(ErrorKind::kInvalidArgument, "{} must be {}, not {}", path, expected, json_type(value));
}

// Without its null members.
Dict read_object(const Value& value, std::string_view path) {
  if (!value.is(Kind::kDict)) refuse(path, "an object", value);
  Dict object;
  for (const auto& [name, entry] : value.entries()) {
    if (!entry.is_none()) object.set(name, entry);
  }
  return object;
}

std::string_view read_string(const Dict& object, std::string_view name, std::string_view path) {
  const Value* value = member(object, name);
  if (value == nullptr) fail(ErrorKind::kInvalidArgument, "{} has no {}", path, name);
  if (!value->is_string()) refuse(fmt::format("{}.{}", path, name), "a string", *value);
  return value->view();
}

// An array of objects, each through `read`.
template <class Read>
Value read_each(const Value& array, std::string_view path, Read read) {
  if (!array.is(Kind::kList)) refuse(path, "an array", array);
  Values items;
  for (const Value& item : array.items()) {
    const std::string item_path = fmt::format("{}[{}]", path, items.size());
    items.push_back(Value::dict(read(read_object(item, item_path), item_path)));
  }
  return Value::list(std::move(items));
}

Dict read_part(Dict part, const std::string& path) {
  const std::string_view type = read_string(part, "type", path);
  if (type == "image" || type == "audio") return part;  // the engine has taken its file out
  if (type != "text") {
    fail(ErrorKind::kInvalidArgument,
         "{} has the type {}; only text, image_url and input_audio parts are supported", path, quote(type));
  }
  read_string(part, "text", path);
  return part;
}

Value parse_arguments(std::string_view text, const std::string& path) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return Value::dict({});
  try {
    return jinja::from_json_text(text, path, Origin::kInput);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidFile) throw;
    throw Error(ErrorKind::kInvalidArgument, error.what());
  }
}

Dict read_called_function(Dict function, const std::string& path) {
  read_string(function, "name", path);
  if (const Value* arguments = member(function, "arguments");
      arguments != nullptr && arguments->is_string()) {
    function.set("arguments", parse_arguments(arguments->view(), path + ".arguments"));
  }
  return function;
}

// OpenAI puts the name and the arguments under "function"; some templates take them from the call itself.
Dict read_tool_call(Dict call, const std::string& path) {
  const Value* function = member(call, "function");
  if (function == nullptr) return read_called_function(std::move(call), path);
  const std::string inner = path + ".function";
  call.set("function", Value::dict(read_called_function(read_object(*function, inner), inner)));
  return call;
}

// A null inside the schema of the parameters is a value, and stays.
Dict read_tool(Dict tool, const std::string& path) {
  if (const Value* function = member(tool, "function")) {
    Dict definition = read_object(*function, path + ".function");
    read_string(definition, "name", path + ".function");
    tool.set("function", Value::dict(std::move(definition)));
  }
  return tool;
}

// As transformers does, offers the reasoning under both names that templates look for.
Dict with_reasoning_aliases(Dict message) {
  for (const std::string_view name : kReasoningNames) {
    const Value* reasoning = member(message, name);
    if (reasoning == nullptr) continue;
    Dict aliased;
    aliased.set("thinking", *reasoning);
    for (const auto& [key, value] : message) aliased.set(key, value);
    aliased.set("reasoning_content", *reasoning);
    return aliased;
  }
  return message;
}

Dict read_message(const Dict& given, const std::string& path) {
  const std::string_view role = read_string(given, "role", path);
  Dict message;
  for (const auto& [key, value] : given) {
    const std::string_view name = key.view();
    if (name == "role" && lists(kKnownRoles, role)) {
      message.set(key, Value::string(role, Origin::kTemplate));
    } else if (name == "content" && !value.is_string()) {
      if (!value.is(Kind::kList)) refuse(path + ".content", "a string or an array of parts", value);
      message.set(key, read_each(value, path + ".content", read_part));
    } else if (name == "tool_calls") {
      // Servers send an empty list for no calls, and templates take the member's presence for a call.
      const Value calls = read_each(value, path + ".tool_calls", read_tool_call);
      if (calls.truthy()) message.set(key, calls);
    } else {
      message.set(key, value);
    }
  }
  return with_reasoning_aliases(std::move(message));
}

std::optional<Value> read_member(const Json& request, std::string_view name) {
  const Json* json = find_member(request, name);
  if (json == nullptr) return std::nullopt;
  try {
    return jinja::from_json(*json, Origin::kInput);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", name, error.what());
  }
}

}  // namespace

Request read_request(const Json& json) {
  const jinja::Budget budget({});  // the limits on JSON hold for each call's arguments, but not for their sum
  const std::optional<Value> given = read_member(json, "messages");
  if (!given) fail(ErrorKind::kInvalidArgument, "a chat request must be an object with an array of messages");
  const Value messages = read_each(*given, "messages", read_message);
  if (!messages.truthy())
    fail(ErrorKind::kInvalidArgument, "messages is empty, and a chat needs at least one");

  Request request;
  for (const Value& message : messages.items()) request.messages.push_back(message.entries());
  if (const auto tools = read_member(json, "tools")) request.tools = read_each(*tools, "tools", read_tool);
  if (const auto variables = read_member(json, "chat_template_kwargs")) {
    request.variables = read_object(*variables, "chat_template_kwargs");
  }
  for (const auto& [name, value] : request.variables) {
    if (lists(kReservedVariables, name.view())) {
      fail(ErrorKind::kInvalidArgument, "chat_template_kwargs cannot set {}", name.view());
    }
  }
  return request;
}

}  // namespace triga::chat
