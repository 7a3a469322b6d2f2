// What a chat request asks of its reply: the tools, the choice among them, and the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace triga::reply {

// Like all here, it points into the request.
struct RequestedSchema {
  const Json* node;
  std::string path;  // for errors
};

struct RequestedTool {
  std::string_view name;
  RequestedSchema parameters;  // the node is null if it has none
  bool strict;
};

struct ReplyRequest {
  bool has_tools = false;
  std::vector<RequestedTool> callable;  // none under "none", and one for a named tool
  bool must_call = false;
  bool one_call = false;
  std::optional<RequestedSchema> answer;  // empty if the content is free
};

// A `schema` that is not null stands in for `response_format`. Throws kInvalidArgument, naming the member.
ReplyRequest read_reply_request(const Json& request, const Json* schema);

// Both last as long as the program.
const Json& any_object_schema();
const Json& empty_object_schema();

}  // namespace triga::reply
