// Iteration, and the objects that have state.
//
// Values are reference-counted, and a cycle needs an object that takes in values after it is made. Only a
// Namespace and a Loop do, and each has an owner that empties it.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

namespace triga::jinja {

// Gives the next item on each call, and nothing after the last.
using Cursor = std::function<std::optional<Value>()>;
using Callback = std::function<Value(const Arguments&)>;

bool is_iterable(const Value& value);
Cursor iterate(const Value& value);
Values collect(const Value& value);
size_t length(const Value& value);
Value call(const Value& callee, const Arguments& arguments);

// `held_depth` is that of the deepest value that the callback or the cursor owns.
Value make_function(Callback callback, size_t held_depth = 0);
Value make_generator(Cursor cursor, size_t held_depth);

// As in Python, it is always true, has no length, and can be read once.
class Generator final : public Object {
 public:
  explicit Generator(Cursor cursor) : cursor_(std::move(cursor)) {}

  const char* type_name() const override { return "generator"; }
  std::optional<Value> next();

 private:
  Cursor cursor_;
  bool running_ = false;
};

// A JSON integer of 2^63 or more, as in the bounds of a schema. It can be printed, but not computed with.
class WideInteger final : public Object {
 public:
  explicit WideInteger(uint64_t value) : value_(value) {}

  const char* type_name() const override { return "int of over 63 bits"; }
  void write_repr(Text& out) const override;

 private:
  uint64_t value_;
};

class Namespace final : public Object {
 public:
  const char* type_name() const override { return "Namespace"; }
  std::optional<Value> attribute(const Value& name) override;
  void write_repr(Text& out) const override;

  void set(const Value& name, Value value);
  void clear() { attributes_ = {}; }

 private:
  Dict attributes_;
};

// Keeps the namespaces of one rendering alive, and empties them all when it ends.
class Namespaces {
 public:
  Namespaces() = default;
  ~Namespaces();
  Namespaces(const Namespaces&) = delete;
  Namespaces& operator=(const Namespaces&) = delete;

  Value make(const Dict& attributes);

 private:
  Values all_;
};

}  // namespace triga::jinja
