// A JSON Schema once it is read: every keyword is checked, and every reference is resolved.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/number_syntax.h"
#include "text/grammar/text_language.h"

namespace triga::grammar {

using SubschemaId = uint32_t;

using Types = uint8_t;
constexpr Types kNull = 1;
constexpr Types kBoolean = 2;
constexpr Types kInteger = 4;
constexpr Types kFraction = 8;  // a number that is no integer
constexpr Types kString = 16;
constexpr Types kArray = 32;
constexpr Types kObject = 64;
constexpr Types kNumber = kInteger | kFraction;
constexpr Types kAnyType = 127;

// The keywords that combine without looking at other subschemas.
struct Bounds {
  Types types = kAnyType;
  NumberRange numbers;
  CountRange length;
  CountRange items;
  CountRange properties;
  bool unique_items = false;

  Bounds operator&(const Bounds& other) const {
    return {static_cast<Types>(types & other.types),
            numbers & other.numbers,
            length & other.length,
            items & other.items,
            properties & other.properties,
            unique_items || other.unique_items};
  }
};

// A constant that is no array or object. Those become subschemas that only they satisfy.
struct Scalar {
  std::string json;
  std::string text;  // of a string
};

// anyOf, oneOf or enum.
struct Options {
  std::vector<SubschemaId> options;
  bool is_exclusive = false;
};

struct Subschema {
  std::optional<SubschemaId> parent;  // with `name`, for errors
  std::string name;

  // What applies to the same value.
  std::vector<SubschemaId> all_of;
  std::vector<Options> any_of;
  std::optional<SubschemaId> negated;

  bool has_own_keywords = false;  // any of those below
  Bounds bounds;
  std::optional<Scalar> scalar;  // a number is in `bounds` too, and so is a string's length

  const std::string* pattern = nullptr;  // in the JSON, which outlives this
  const std::string* format = nullptr;   // its pattern

  std::optional<std::vector<SubschemaId>> prefix_items;
  std::optional<SubschemaId> other_items;

  bool declares_properties = false;
  std::vector<std::string> property_order;
  std::map<std::string, SubschemaId, std::less<>> properties;
  std::vector<std::pair<std::string, SubschemaId>> pattern_properties;
  std::optional<SubschemaId> other_properties;
  std::optional<SubschemaId> property_names;
  std::vector<std::string> required;
};

// The first is the schema itself. What it does not refer to is not read.
std::vector<Subschema> read_schema(const Schema& schema, Budget& budget);

// Such as "schema.properties.name".
std::string path_of(const std::vector<Subschema>& subschemas, SubschemaId id);

}  // namespace triga::grammar
