// Reads a tool's schema as a list of parameters.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "text/reply/format.h"
#include "text/reply/reply_request.h"

namespace triga::reply {

// The types that each parameter may have. Takes any schema: what it cannot follow may be of any type.
ParameterTypes parameter_types(const RequestedTool& tool);

// The tool's schema, made to admit only objects. Throws kInvalidArgument if it says that it is of another
// type.
std::shared_ptr<const Json> object_schema(const RequestedTool& tool);

struct Parameter {
  std::string_view name;
  RequestedSchema schema;
  bool required;
};

// For a style that writes parameters one by one. Empty if the tool takes any at all. Throws kUnsupported,
// naming the keyword, if the schema is more than such a list.
std::optional<std::vector<Parameter>> list_parameters(const RequestedTool& tool);

}  // namespace triga::reply
