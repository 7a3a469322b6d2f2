#include "text/jinja/builtins.h"

#include <algorithm>

#include "text/jinja/errors.h"

namespace triga::jinja {

Value Builtin::operator()(const Value& subject, const Arguments& arguments) const {
  const Descent descent;
  if (function == nullptr) unsupported(quote(name));
  return function(subject, arguments);
}

Value Builtin::bound_to(const Value& subject) const {
  return make_function([this, subject](const Arguments& arguments) { return (*this)(subject, arguments); },
                       subject.depth());
}

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Builtin::name);
  return found != table.end() ? &*found : nullptr;
}

const Builtin* find_filter(std::string_view name) {
  for (const auto table : {text_filters(), sequence_filters(), number_filters()}) {
    if (const Builtin* filter = find_builtin(table, name)) return filter;
  }
  return nullptr;
}

const Builtin& filter_named(std::string_view name) {
  const Builtin* filter = find_filter(name);
  if (filter == nullptr) reject("there is no filter named {}", quote(name));
  return *filter;
}

const Builtin& test_named(std::string_view name) {
  const Builtin* test = find_test(name);
  if (test == nullptr) reject("there is no test named {}", quote(name));
  return *test;
}

}  // namespace triga::jinja
