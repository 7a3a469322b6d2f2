// Subschemas that apply together, multiplied out into alternatives that have no references or unions left.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/grammar/regex.h"
#include "text/grammar/subschema.h"

namespace triga::grammar {

// A value must satisfy all of them. None allows any value.
using Conjunction = std::vector<SubschemaId>;

using PatternCache = std::map<std::pair<std::string, Certainty>, Automaton>;

// What a value must not satisfy: the other options of a oneOf, or a "not".
struct Rivals {
  SubschemaId owner;
  const Options* one_of;  // null for "not"
  SubschemaId chosen;     // the position of the option taken
};

struct Shape {
  Conjunction parts;  // only their own keywords still count
  std::vector<Rivals> rivals;
  Bounds bounds;  // of all the parts
  const Scalar* scalar = nullptr;
};

class Shapes {
 public:
  Shapes(std::vector<Subschema> subschemas, PatternCache& patterns, Budget& budget)
      : subschemas_(std::move(subschemas)), patterns_(patterns), budget_(budget) {}

  const Subschema& operator[](SubschemaId id) const { return subschemas_[id]; }
  std::string path(SubschemaId id) const { return path_of(subschemas_, id); }
  Budget& budget() { return budget_; }

  // Every valid value fits one of them. The result lives as long as this object.
  const std::vector<Shape>& of(const Conjunction& conjunction);

  // `owner` and `keyword` name it in errors.
  const Automaton& pattern(const std::string& text, Certainty certainty, SubschemaId owner,
                           std::string_view keyword);
  bool matches_patterns(const Shape& shape, std::string_view text, Certainty certainty);

  Conjunction item(const Shape& shape, size_t index) const;
  size_t prefix_items(const Shape& shape) const;
  // With kSurely, what makes the property valid. With kMaybe, what a valid one cannot fail.
  Conjunction property(const Shape& shape, std::string_view name, Certainty certainty);
  std::vector<std::string_view> required(const Shape& shape) const;  // sorted
  // Those under "properties", in order, and then the other required ones.
  std::vector<std::string_view> declared(const Shape& shape) const;

  // We write less than is valid where a schema shows what its author means.
  Types written_types(const Shape& shape) const;
  bool writes_undeclared(const Shape& shape) const;

 private:
  struct Partial;
  bool absorb(Partial& partial);

  std::vector<Subschema> subschemas_;
  PatternCache& patterns_;
  Budget& budget_;
  std::map<Conjunction, std::vector<Shape>> known_;
  size_t alternatives_ = 0;
};

}  // namespace triga::grammar
