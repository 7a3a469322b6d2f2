// The filters, tests, methods and global functions that a template can name.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "text/jinja/arguments.h"
#include "text/jinja/objects.h"

namespace triga::jinja {

struct Builtin {
  std::string_view name;
  Value (*function)(const Value& subject, const Arguments& arguments);  // null where only Jinja has it

  Value operator()(const Value& subject, const Arguments& arguments) const;
  Value bound_to(const Value& subject) const;  // as a method
};

// These give nullptr for a name that Jinja does not know either.
const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name);
const Builtin* find_filter(std::string_view name);
const Builtin* find_test(std::string_view name);

// These reject such a name.
const Builtin& filter_named(std::string_view name);
const Builtin& test_named(std::string_view name);

std::span<const Builtin> text_filters();
std::span<const Builtin> number_filters();
std::span<const Builtin> sequence_filters();
std::span<const Builtin> string_search_methods();

// Tells apart methods such as lstrip, rstrip and strip.
enum class Side { kLeft, kRight, kBoth };

// The method, bound to its subject.
std::optional<Value> find_string_method(const Value& subject, const Value& name);
std::optional<Value> find_container_method(const Value& subject, const Value& name);

// For the filters that are a method of str under another name.
Value call_string_method(const Value& subject, std::string_view name, Values positional = {});

// Functions that make namespaces refer to `namespaces`.
std::optional<Value> find_global(std::string_view name, Namespaces& namespaces);

}  // namespace triga::jinja
