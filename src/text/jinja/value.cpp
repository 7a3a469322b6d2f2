#include "text/jinja/value.h"

#include <algorithm>

#include "text/jinja/compare.h"
#include "text/jinja/errors.h"

namespace triga::jinja {

Value::Value(Kind kind, std::shared_ptr<void> contents, size_t depth)
    : kind_(kind), depth_(depth), contents_(std::move(contents)) {
  if (depth > kMaxValueDepth) {
    fail(ErrorKind::kLimitExceeded, "a value nests deeper than the limit of {} levels", kMaxValueDepth);
  }
}

Value Value::undefined(const Value& name, const Value* owner) {
  Value result(Kind::kUndefined, name.is_string() ? name.contents_ : nullptr);
  result.owner_type_ = owner != nullptr ? owner->type_name() : nullptr;
  return result;
}

Value Value::boolean(bool value) {
  Value result(Kind::kBool);
  result.integer_ = value ? 1 : 0;
  return result;
}

Value Value::integer(int64_t value) {
  Value result(Kind::kInt);
  result.integer_ = value;
  return result;
}

Value Value::real(double value) {
  Value result(Kind::kFloat);
  result.real_ = value;
  return result;
}

Value Value::string(Text text, Kind kind) { return Value(kind, make_metered<Text>(std::move(text))); }
Value Value::string(std::string_view bytes, Origin origin) { return string(Text(bytes, origin)); }

Value Value::sequence(Kind kind, Values items) {
  const size_t depth = deepest(items) + 1;
  return Value(kind, make_metered<Values>(std::move(items)), depth);
}

Value Value::dict(Dict entries) {
  size_t depth = 0;
  for (const auto& [key, value] : entries) depth = std::max({depth, key.depth(), value.depth()});
  return Value(Kind::kDict, make_metered<Dict>(std::move(entries)), depth + 1);
}

Value Value::object(std::shared_ptr<Object> object, size_t held_depth) {
  return Value(Kind::kObject, std::move(object), held_depth + 1);
}

int64_t Value::as_integer() const {
  if (!is_integral()) reject_type("an integer");
  return integer_;
}

double Value::as_real() const {
  if (!is_number()) reject_type("a number");
  return is(Kind::kFloat) ? real_ : static_cast<double>(integer_);
}

const Text& Value::text() const {
  if (!is_string()) reject_type("a string");
  return *static_cast<const Text*>(contents_.get());
}

const Values& Value::items() const {
  if (!is_sequence()) reject_type("a list");
  return *static_cast<const Values*>(contents_.get());
}

const Dict& Value::entries() const {
  if (!is(Kind::kDict)) reject_type("a dict");
  return *static_cast<const Dict*>(contents_.get());
}

bool Value::truthy() const {
  if (is_number()) return as_real() != 0;
  if (is_string()) return !text().empty();
  if (is_sequence()) return !items().empty();
  return is(Kind::kDict) ? !entries().empty() : is(Kind::kObject);
}

const char* Value::type_name() const {
  switch (kind_) {
    case Kind::kUndefined: return "Undefined";
    case Kind::kNone: return "None";
    case Kind::kBool: return "bool";
    case Kind::kInt: return "int";
    case Kind::kFloat: return "float";
    case Kind::kString: return "str";
    case Kind::kMarkup: return "Markup";
    case Kind::kList: return "list";
    case Kind::kTuple: return "tuple";
    case Kind::kRange: return "range";
    case Kind::kDictKeys: return "dict_keys";
    case Kind::kDictValues: return "dict_values";
    case Kind::kDictItems: return "dict_items";
    case Kind::kDict: return "dict";
    case Kind::kObject: break;
  }
  return static_cast<const Object*>(contents_.get())->type_name();
}

Value Value::or_named(const Value& name) const {
  return is_undefined() && !contents_ && owner_type_ == nullptr ? undefined(name) : *this;
}

void Value::require_defined() const {
  if (!is_undefined()) return;
  const auto* name = static_cast<const Text*>(contents_.get());
  if (name == nullptr && owner_type_ == nullptr) reject("a value is undefined");
  if (name == nullptr) reject("the {} has no such item", owner_type_);
  if (owner_type_ == nullptr) reject("{} is undefined", quote(name->view()));
  reject("the {} has no attribute {}", owner_type_, quote(name->view()));
}

void Value::reject_type(std::string_view expected) const {
  require_defined();
  reject("expected {}, not {}", expected, type_name());
}

size_t Dict::bucket_of(const Value& key) const {
  size_t bucket = hash(key) % buckets_.size();
  while (buckets_[bucket] != 0 && !equal(entries_[buckets_[bucket] - 1].key, key)) {
    bucket = (bucket + 1) % buckets_.size();
  }
  return bucket;
}

const Value* Dict::find(const Value& key) const {
  require_hashable(key);
  const uint32_t number = empty() ? 0 : buckets_[bucket_of(key)];
  return number != 0 ? &entries_[number - 1].value : nullptr;
}

void Dict::set(Value key, Value value) {
  require_hashable(key);
  if (2 * size() >= buckets_.size()) {
    buckets_.assign(4 * size() + 7, 0);
    for (uint32_t i = 0; i < size(); ++i) buckets_[bucket_of(entries_[i].key)] = i + 1;
  }
  uint32_t& number = buckets_[bucket_of(key)];
  if (number != 0) {
    entries_[number - 1].value = std::move(value);
  } else {
    entries_.push_back({std::move(key), std::move(value)});
    number = size();
  }
}

Value Object::call(const Arguments& /*arguments*/) { reject("a {} cannot be called", type_name()); }

// Python would print an address, which no template can want.
void Object::write_repr(Text& /*out*/) const { unsupported(fmt::format("printing a {}", type_name())); }

size_t deepest(const Values& values) {
  spend(values.size());
  size_t depth = 0;
  for (const Value& value : values) depth = std::max(depth, value.depth());
  return depth;
}

}  // namespace triga::jinja
