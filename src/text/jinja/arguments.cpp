#include "text/jinja/arguments.h"

#include <algorithm>

#include "text/jinja/errors.h"

namespace triga::jinja {

void Arguments::add_keyword(const Value& name, const Value& value) {
  if (!name.is_string()) name.reject_type("the name of an argument");
  if (keywords.find(name) != nullptr) reject("a call has two values for the argument {}", quote(name.view()));
  keywords.set(name, value);
}

void Arguments::bind(std::span<const std::string_view> parameters, size_t required,
                     std::span<Argument> bound) const {
  if (positional.size() > bound.size()) {
    reject("a call has {} arguments, but takes at most {}", positional.size(), bound.size());
  }
  for (size_t i = 0; i < positional.size(); ++i) bound[i] = Argument(positional[i]);
  for (const auto& [name, value] : keywords) {
    const size_t i = std::ranges::find(parameters, name.view()) - parameters.begin();
    if (i == parameters.size()) reject("a call has the unknown argument {}", quote(name.view()));
    if (bound[i].given()) reject("a call has two values for the argument {}", quote(name.view()));
    bound[i] = Argument(value);
  }
  for (size_t i = 0; i < required; ++i) {
    if (!bound[i].given()) reject("a call lacks argument {} of the {} that it needs", i + 1, required);
  }
}

Arguments Arguments::after(size_t count) const {
  spend(positional.size() + keywords.size());
  const auto skipped = static_cast<ptrdiff_t>(std::min(count, positional.size()));
  return {Values(positional.begin() + skipped, positional.end()), keywords};
}

size_t Arguments::depth() const {
  size_t depth = deepest(positional);
  for (const auto& [name, value] : keywords) depth = std::max(depth, value.depth());
  return depth;
}

}  // namespace triga::jinja
