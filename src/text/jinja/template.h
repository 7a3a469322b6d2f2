// Jinja as transformers sets it up for chat templates. docs/chat-templates.md says what it covers.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_range.h"
#include "text/jinja/limits.h"
#include "text/jinja/value.h"

namespace triga::jinja {

struct Program;

struct Rendered {
  std::string text;
  std::vector<ByteRange> from_input;  // the bytes of Origin::kInput; sorted, and no two ranges touch
};

// Immutable, so any number of threads may render at once. Errors start with the name and the line.
class Template {
 public:
  // Throws kInvalidFile, kUnsupported or kLimitExceeded.
  Template(std::string_view source, std::string name);

  // Throws kInvalidArgument where Jinja raises an exception, kUnsupported or kLimitExceeded.
  Rendered render(const Dict& variables, const Limits& limits = {}) const;

  const std::string& name() const { return name_; }

  // False if no rendering can depend on the variable.
  bool reads(std::string_view variable) const;

 private:
  std::string name_;
  std::shared_ptr<const Program> program_;
};

}  // namespace triga::jinja
