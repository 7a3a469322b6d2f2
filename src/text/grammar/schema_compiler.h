// From a JSON Schema to rules. See docs/structured-output.md.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "text/grammar/rules.h"
#include "text/grammar/shapes.h"

namespace triga::grammar {

// What the schemas of one grammar have in common, and is slow to make.
struct SchemaCache {
  PatternCache patterns;
  std::map<std::pair<NumberRange, bool>, Rule> numbers;  // the flag: integers only
};

// With a `marker`, a string at the top is written bare, and no string holds the marker.
Rule compile_schema(const Schema& schema, std::optional<std::string_view> marker, Rules& rules,
                    SchemaCache& cache);

}  // namespace triga::grammar
