#pragma once

#include <string_view>

#include "base/json.h"
#include "text/jinja/value.h"

namespace triga::jinja {

// Every string, keys included, gets `origin`. Throws kInvalidArgument for one that is not UTF-8.
Value from_json(const Json& json, Origin origin);

// The same through parse_json, for which `source` names the text.
Value from_json_text(std::string_view text, std::string_view source, Origin origin);

}  // namespace triga::jinja
