// Filters that pick from, reorder or fold a sequence.
#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/errors.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

// Follows a path such as "function.name" or "calls.0". A path of none leads to the item itself.
Value follow(Value item, const Value& path, const Value& fallback = Value::none()) {
  if (path.is_none()) return item;
  const Value steps =
      path.is_string() ? call_string_method(path, "split", {Value::string(".")}) : Value::list({path});
  for (const Value& step : steps.items()) {
    const bool is_index = step.is_string() && call_string_method(step, "isdecimal").truthy();
    item = get_item(item, is_index ? Value::integer(parse_integer(step.view(), 10).value_or(0)) : step);
    if (item.is_undefined() && !fallback.is_none()) item = fallback;
  }
  return item;
}

Value follow(const Value& item, Argument path) { return path.given() ? follow(item, *path) : item; }

Value sort_key(const Value& value, Argument case_sensitive) {
  if (!value.is_string() || case_sensitive.truthy()) return value;
  return Value::string(change_case(value.text(), Case::kLower));
}

Value generator_over(Values items) {
  const Value list = Value::list(std::move(items));
  return make_generator(iterate(list), list.depth());
}

// A generator of what `step` makes of each item, if anything. Nothing is computed until it is read.
using Step = std::optional<Value> (*)(const Value& item, const Arguments& arguments);

template <Step kStep>
Value lazily(const Value& subject, const Arguments& arguments) {
  Cursor cursor = [subject, arguments, next = Cursor()]() mutable -> std::optional<Value> {
    if (!subject.truthy()) return std::nullopt;
    if (!next) next = iterate(subject);
    while (const std::optional<Value> item = next()) {
      if (std::optional<Value> made = kStep(*item, arguments)) return made;
    }
    return std::nullopt;
  };
  return make_generator(std::move(cursor), std::max(subject.depth(), arguments.depth()));
}

std::optional<Value> map_item(const Value& item, const Arguments& arguments) {
  if (!arguments.positional.empty())
    return filter_named(arguments.positional[0].view())(item, arguments.after(1));
  const auto [path, fallback] = arguments.bind({"attribute", "default"}, 1);
  return follow(item, *path, fallback.value_or(Value::none()));
}

template <bool kKeep, bool kByAttribute>
std::optional<Value> select_item(const Value& item, const Arguments& arguments) {
  const Values& given = arguments.positional;
  constexpr size_t kTest = kByAttribute ? 1 : 0;
  if (kByAttribute && given.empty()) reject("selectattr and rejectattr need an attribute");
  Value verdict = kByAttribute ? follow(item, given[0]) : item;
  if (given.size() > kTest) verdict = test_named(given[kTest].view())(verdict, arguments.after(kTest + 1));
  return verdict.truthy() == kKeep ? std::optional(item) : std::nullopt;
}

Value length_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Value::count(length(subject));
}

Value list(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Value::list(collect(subject));
}

Value first(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return iterate(subject)().value_or(Value::undefined(Value::none(), &subject));
}

Value last(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  if (length(subject) == 0) return Value::undefined(Value::none(), &subject);
  return subject.is_string() || subject.is_indexed() ? get_item(subject, Value::integer(-1))
                                                     : collect(subject).back();
}

Value reverse(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  if (subject.is_string()) return get_slice(subject, Value::none(), Value::none(), Value::integer(-1));
  Values items = collect(subject);
  std::reverse(items.begin(), items.end());
  return subject.is(Kind::kObject) ? Value::list(std::move(items)) : generator_over(std::move(items));
}

Value pairs_of(const Value& dict) {
  if (!dict.is(Kind::kDict)) dict.reject_type("a dict");
  return call(get_attribute(dict, Value::string("items")), {});
}

Value items(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return generator_over(subject.is_undefined() ? Values() : pairs_of(subject).items());
}

Value join(const Value& subject, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind({"d", "attribute"});
  const Text between = to_text(separator.value_or(Value()));
  const Values all = collect(subject);
  Text out;
  for (const Value& item : all) {
    if (&item != all.data()) out.append(between);
    write_str(out, follow(item, path));
  }
  return Value::string(std::move(out));
}

Value sort(const Value& subject, const Arguments& arguments) {
  const auto [reversed, case_sensitive, attribute] =
      arguments.bind({"reverse", "case_sensitive", "attribute"});
  const Value named = attribute.value_or(Value::none());
  const Value paths =
      named.is_string() ? call_string_method(named, "split", {Value::string(",")}) : Value::list({named});
  const Values all = collect(subject);
  Values keys;
  for (const Value& item : all) {
    Values key;
    for (const Value& path : paths.items()) key.push_back(sort_key(follow(item, path), case_sensitive));
    keys.push_back(Value::list(std::move(key)));
  }
  return Value::list(sorted_by(all, keys, reversed.integer_or(0) != 0));
}

Value dict_sort(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, chosen, reversed] = arguments.bind({"case_sensitive", "by", "reverse"});
  const std::string_view by = chosen.given() ? chosen->view() : "key";
  if (by != "key" && by != "value") reject("dictsort sorts by key or value, not by {}", quote(by));
  const Value pairs = pairs_of(subject);
  Values keys;
  for (const Value& pair : pairs.items())
    keys.push_back(sort_key(pair.items()[by == "key" ? 0 : 1], case_sensitive));
  return Value::list(sorted_by(pairs.items(), keys, reversed.integer_or(0) != 0));
}

Value unique(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind({"case_sensitive", "attribute"});
  Dict seen;
  Values kept;
  for (const Value& item : collect(subject)) {
    seen.set(sort_key(follow(item, path), case_sensitive), Value::none());
    if (seen.size() > kept.size()) kept.push_back(item);
  }
  return generator_over(std::move(kept));
}

template <Comparison kBetter>
Value extreme(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind({"case_sensitive", "attribute"});
  Value best = Value::undefined(Value::none(), &subject);
  std::optional<Value> best_key;
  for (const Value& item : collect(subject)) {
    Value key = sort_key(follow(item, path), case_sensitive);
    if (!best_key || compare(kBetter, key, *best_key)) {
      best = item;
      best_key = std::move(key);
    }
  }
  return best;
}

Value sum(const Value& subject, const Arguments& arguments) {
  const auto [path, start] = arguments.bind({"attribute", "start"});
  Value total = start.value_or(Value::integer(0));
  if (total.is_string()) reject("sum does not add strings; join does");
  for (const Value& item : collect(subject)) total = apply(Operator::kAdd, total, follow(item, path));
  return total;
}

Value batch(const Value& subject, const Arguments& arguments) {
  const auto [count_given, filler] = arguments.bind({"linecount", "fill_with"}, 1);
  if (count_given->as_integer() < 1) unsupported("batches of less than one item");
  const auto size = static_cast<size_t>(count_given->as_integer());
  const Values all = collect(subject);
  Values batches;
  for (size_t begin = 0; begin < all.size(); begin += size) {
    Values row(all.data() + begin, all.data() + std::min(begin + size, all.size()));
    while (filler.is_set() && row.size() < size) row.push_back(*filler);
    batches.push_back(Value::list(std::move(row)));
  }
  return generator_over(std::move(batches));
}

Value or_default(const Value& subject, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind({"default_value", "boolean"});
  const bool replaced = subject.is_undefined() || (if_false.truthy() && !subject.truthy());
  return replaced ? fallback.value_or(Value::string("")) : subject;
}

Value attribute(const Value& subject, const Arguments& arguments) {
  const auto [name] = arguments.bind({"name"}, 1);
  if (!name->is_string()) name->reject_type("the name of an attribute");
  return find_attribute(subject, *name).value_or(Value::undefined(*name, &subject));
}

// clang-format off
constexpr Builtin kFilters[] = {
    {"length", length_filter}, {"count", length_filter}, {"list", list}, {"items", items}, {"first", first}, {"last", last},
    {"default", or_default}, {"d", or_default}, {"attr", attribute}, {"map", lazily<map_item>},
    {"select", lazily<select_item<true, false>>}, {"selectattr", lazily<select_item<true, true>>},
    {"reject", lazily<select_item<false, false>>}, {"rejectattr", lazily<select_item<false, true>>},
    {"reverse", reverse}, {"sort", sort}, {"dictsort", dict_sort}, {"unique", unique}, {"batch", batch},
    {"min", extreme<Comparison::kLess>}, {"max", extreme<Comparison::kGreater>}, {"sum", sum}, {"join", join},
    {"groupby"}, {"random"}, {"slice"},
};
// clang-format on

}  // namespace

std::span<const Builtin> sequence_filters() { return kFilters; }

}  // namespace triga::jinja
