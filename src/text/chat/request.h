// An OpenAI chat request, checked and put into the form that templates expect.
#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "text/jinja/value.h"

namespace triga::chat {

// Null members are gone, and tool arguments are parsed. Every string but a known role has Origin::kInput.
struct Request {
  std::vector<jinja::Dict> messages;  // any content is a string, or a list of dicts that each have a "text"
  std::optional<jinja::Value> tools;
  jinja::Dict variables;  // chat_template_kwargs
};

// Throws kInvalidArgument, naming the member at fault.
Request read_request(const Json& json);

// nullptr when absent.
inline const jinja::Value* member(const jinja::Dict& object, std::string_view name) {
  return object.find(jinja::Value::string(name));
}

}  // namespace triga::chat
