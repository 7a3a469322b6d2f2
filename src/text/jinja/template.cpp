#include "text/jinja/template.h"

#include <algorithm>

#include "base/error.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/parser.h"
#include "text/jinja/resolver.h"

namespace triga::jinja {
namespace {

void check_source(std::string_view source, std::string_view name) {
  if (source.size() > kMaxSourceBytes) {
    fail(ErrorKind::kLimitExceeded, "{} has {} bytes, more than the limit of {}", name, source.size(),
         kMaxSourceBytes);
  }
  if (source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff")) {
    fail(ErrorKind::kInvalidFile, "{} is in UTF-16. Save it as UTF-8.", name);
  }
  if (const std::optional<size_t> at = find_invalid_utf8(source)) {
    fail(ErrorKind::kInvalidFile, "{} is not valid UTF-8 at byte {}", name, *at);
  }
}

}  // namespace

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  check_source(source, name_);
  const std::string normal = normalize_newlines(without_bom(source));
  uint32_t line = 1;
  try {
    auto program = std::make_shared<Program>(parse(tokenize(normal, line), line));
    resolve(*program, line);
    program_ = std::move(program);
  } catch (const Error& error) {
    const ErrorKind kind =
        error.kind() == ErrorKind::kInvalidArgument ? ErrorKind::kInvalidFile : error.kind();
    fail(kind, "{}, line {}: {}", name_, line, error.what());
  }
}

Rendered Template::render(const Dict& variables, const Limits& limits) const {
  uint32_t line = 1;
  try {
    const Budget budget(limits);
    const Text printed = interpret(*program_, variables, line);
    return {std::string(printed.view()), printed.input_ranges()};
  } catch (const Error& error) {
    fail(error.kind(), "{}, line {}: {}", name_, line, error.what());
  }
}

bool Template::reads(std::string_view variable) const {
  return std::ranges::any_of(program_->globals,
                             [&](const Value& global) { return global.view() == variable; });
}

}  // namespace triga::jinja
