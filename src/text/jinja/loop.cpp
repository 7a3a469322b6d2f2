#include "text/jinja/loop.h"

#include <limits>

#include "text/jinja/compare.h"
#include "text/jinja/errors.h"

namespace triga::jinja {

Loop::Loop(Cursor source, size_t depth, Callback recurse)
    : state_(State{.source = std::move(source), .recurse = std::move(recurse), .depth = depth}) {}

Loop::State& Loop::state() {
  if (!state_) unsupported("using `loop` after its loop has ended");
  return *state_;
}

bool Loop::has(size_t count) {
  while (state().items.size() < count) {
    std::optional<Value> item = state().source();
    if (!item) return false;
    state().items.push_back(*std::move(item));
  }
  return true;
}

size_t Loop::size() {
  has(std::numeric_limits<size_t>::max());
  return state().items.size();
}

std::optional<Value> Loop::advance() {
  if (!has(state().index + 1)) return std::nullopt;
  return state().items[state().index++];
}

std::optional<Value> Loop::attribute(const Value& name) {
  const std::string_view wanted = name.view();
  const size_t index = state().index;
  if (wanted == "index") return Value::count(index);
  if (wanted == "index0") return Value::count(index - 1);
  if (wanted == "first") return Value::boolean(index == 1);
  if (wanted == "last") return Value::boolean(!has(index + 1));
  if (wanted == "length") return Value::count(size());
  if (wanted == "revindex") return Value::count(size() - index + 1);
  if (wanted == "revindex0") return Value::count(size() - index);
  if (wanted == "depth") return Value::count(state().depth + 1);
  if (wanted == "depth0") return Value::count(state().depth);
  if (wanted == "previtem" && index > 1) return state().items[index - 2];
  if (wanted == "nextitem" && has(index + 1)) return state().items[index];
  if (wanted != "cycle" && wanted != "changed") return std::nullopt;
  const auto method = wanted == "cycle" ? &Loop::cycle : &Loop::changed;
  return make_function([self = shared_from_this(), method](const Arguments& arguments) {
    if (!arguments.keywords.empty()) reject("a loop's methods take no named arguments");
    return (*self.*method)(arguments);
  });
}

Value Loop::cycle(const Arguments& arguments) {
  if (arguments.positional.empty()) reject("loop.cycle has nothing to cycle through");
  return arguments.positional[(state().index - 1) % arguments.positional.size()];
}

Value Loop::changed(const Arguments& arguments) {
  const Value current = Value::tuple(arguments.positional);
  const std::optional<Value> last = std::exchange(state().last_changed, current);
  return Value::boolean(!last || !equal(*last, current));
}

Value Loop::call(const Arguments& arguments) {
  if (!state().recurse) reject("only a loop marked `recursive` can be called");
  return state().recurse(arguments);
}

}  // namespace triga::jinja
