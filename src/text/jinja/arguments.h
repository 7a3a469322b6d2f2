// The arguments of one call, and Python's rules for matching them to parameters.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "text/jinja/value.h"

namespace triga::jinja {

// A parameter's argument, if one was given. It points into the Arguments.
class Argument {
 public:
  Argument() = default;
  explicit Argument(const Value& value) : value_(&value) {}

  bool given() const { return value_ != nullptr; }
  bool is_set() const { return given() && !value_->is_none(); }
  bool truthy() const { return given() && value_->truthy(); }
  int64_t integer_or(int64_t fallback) const { return given() ? value_->as_integer() : fallback; }
  Value value_or(const Value& fallback) const { return given() ? *value_ : fallback; }

  const Value& operator*() const { return *value_; }
  const Value* operator->() const { return value_; }

 private:
  const Value* value_ = nullptr;
};

class Arguments {
 public:
  Values positional;
  Dict keywords;  // keyed by strings

  void add_keyword(const Value& name, const Value& value);

  // One Argument for each parameter, of which the first `required` are given.
  //   const auto [width, first] = arguments.bind({"width", "first"});
  template <size_t N>
  std::array<Argument, N> bind(const std::string_view (&parameters)[N], size_t required = 0) const {
    std::array<Argument, N> bound;
    bind(parameters, required, bound);
    return bound;
  }

  // The same for parameters that have no names, as those of most methods.
  template <size_t N>
  std::array<Argument, N> by_position(size_t required = 0) const {
    std::array<Argument, N> bound;
    bind({}, required, bound);
    return bound;
  }

  void expect_none() const { bind({}, 0, {}); }

  // A copy that lacks the first `count` positional arguments.
  Arguments after(size_t count) const;

  size_t depth() const;

 private:
  void bind(std::span<const std::string_view> parameters, size_t required, std::span<Argument> bound) const;
};

}  // namespace triga::jinja
