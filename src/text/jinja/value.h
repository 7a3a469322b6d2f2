// The Python values that a template handles.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "text/jinja/budget.h"
#include "text/jinja/text.h"

namespace triga::jinja {

class Arguments;
class Dict;
class Object;
class Value;

using Values = Vector<Value>;

// Copies share their contents, which never change; only an Object has state. Contents nest at most
// kMaxValueDepth deep, which bounds the recursion of destructors.
class Value {
 public:
  enum class Kind : uint8_t {
    kUndefined,
    kNone,
    kBool,
    kInt,
    kFloat,
    kString,
    kMarkup,  // a string marked safe, which escapes the HTML of plain strings joined to it
    kList,    // this and the next five are sequences, held as items()
    kTuple,
    kRange,
    kDictKeys,
    kDictValues,
    kDictItems,
    kDict,
    kObject,
  };

  Value() = default;  // undefined

  // What looking up `name` gave: a variable, or a member of `owner`. The error says so if it is ever used.
  static Value undefined(const Value& name, const Value* owner = nullptr);
  static Value none() { return Value(Kind::kNone); }
  static Value boolean(bool value);
  static Value integer(int64_t value);
  static Value count(size_t value) { return integer(static_cast<int64_t>(value)); }
  static Value real(double value);
  static Value string(Text text, Kind kind = Kind::kString);
  static Value string(std::string_view bytes, Origin origin = Origin::kTemplate);
  static Value sequence(Kind kind, Values items);
  static Value list(Values items) { return sequence(Kind::kList, std::move(items)); }
  static Value tuple(Values items) { return sequence(Kind::kTuple, std::move(items)); }
  static Value dict(Dict entries);
  // `held_depth` is that of the deepest value that the object owns.
  static Value object(std::shared_ptr<Object> object, size_t held_depth = 0);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_undefined() const { return is(Kind::kUndefined); }
  bool is_none() const { return is(Kind::kNone); }
  bool is_integral() const { return is(Kind::kBool) || is(Kind::kInt); }
  bool is_number() const { return is_integral() || is(Kind::kFloat); }
  bool is_string() const { return is(Kind::kString) || is(Kind::kMarkup); }
  bool is_sequence() const { return kind_ >= Kind::kList && kind_ <= Kind::kDictItems; }
  bool is_indexed() const { return kind_ >= Kind::kList && kind_ <= Kind::kRange; }
  bool is_set_like() const { return is(Kind::kDictKeys) || is(Kind::kDictItems); }

  // Each rejects a value of another type.
  int64_t as_integer() const;
  double as_real() const;
  const Text& text() const;
  std::string_view view() const { return text().view(); }
  const Values& items() const;
  const Dict& entries() const;

  // nullptr unless this is an object of that class.
  template <class T = Object>
  T* as_object() const {
    return is(Kind::kObject) ? dynamic_cast<T*>(static_cast<Object*>(contents_.get())) : nullptr;
  }

  bool truthy() const;
  size_t depth() const { return depth_; }
  const void* identity() const { return contents_.get(); }
  const char* type_name() const;  // Python's

  // This value; but if it is undefined and cannot say why, it becomes the undefined variable `name`.
  Value or_named(const Value& name) const;
  void require_defined() const;
  [[noreturn]] void reject_type(std::string_view expected) const;

 private:
  explicit Value(Kind kind, std::shared_ptr<void> contents = nullptr, size_t depth = 0);

  Kind kind_ = Kind::kUndefined;
  uint32_t depth_ = 0;
  union {
    const char* owner_type_ = nullptr;  // kUndefined
    int64_t integer_;
    double real_;
  };
  std::shared_ptr<void> contents_;  // Text, Values, Dict or Object; for kUndefined, the Text of its name
};

// Keeps the order of insertion. Rejects a key that Python cannot hash.
class Dict {
 public:
  struct Entry {
    Value key;
    Value value;
  };

  const Value* find(const Value& key) const;
  void set(Value key, Value value);
  void set(std::string_view key, Value value) { set(Value::string(key), std::move(value)); }

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  size_t bucket_of(const Value& key) const;

  Vector<Entry> entries_;
  Vector<uint32_t> buckets_;  // open addressing; an index into entries_ plus 1, or 0 when free
};

// Whatever is not plain data: namespaces, loops, generators, functions.
class Object {
 public:
  virtual ~Object() = default;

  virtual const char* type_name() const = 0;
  virtual std::optional<Value> attribute(const Value& /*name*/) { return std::nullopt; }
  virtual bool is_callable() const { return false; }
  virtual Value call(const Arguments& arguments);
  virtual void write_repr(Text& out) const;
};

size_t deepest(const Values& values);

}  // namespace triga::jinja
