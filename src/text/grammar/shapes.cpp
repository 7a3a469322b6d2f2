#include "text/grammar/shapes.h"

#include <algorithm>
#include <set>

namespace triga::grammar {
namespace {

// Takes away the types that the bounds leave no value of.
void narrow_types(Bounds& bounds, bool is_scalar) {
  const NumberRange& numbers = bounds.numbers;
  if (numbers.least > numbers.most || (is_scalar && !numbers.contains(numbers.least)))
    bounds.types &= ~kNumber;
  if (bounds.length.empty()) bounds.types &= ~kString;
  if (bounds.items.empty()) bounds.types &= ~kArray;
  if (bounds.properties.empty()) bounds.types &= ~kObject;
}

}  // namespace

struct Shapes::Partial {
  Shape shape;
  std::vector<SubschemaId> pending;  // the last is next
  std::set<SubschemaId> seen;
  std::vector<std::pair<SubschemaId, const Options*>> undecided;
};

// Takes in the pending subschemas. Returns false if no value is left.
bool Shapes::absorb(Partial& partial) {
  Shape& shape = partial.shape;
  while (!partial.pending.empty()) {
    const SubschemaId id = partial.pending.back();
    partial.pending.pop_back();
    budget_.spend(16);
    if (!partial.seen.insert(id).second) continue;
    const Subschema& next = subschemas_[id];
    partial.pending.insert(partial.pending.end(), next.all_of.rbegin(), next.all_of.rend());
    for (const Options& options : next.any_of) partial.undecided.emplace_back(id, &options);
    if (next.negated) shape.rivals.push_back({id, nullptr, 0});
    if (!next.has_own_keywords) continue;

    shape.parts.push_back(id);
    shape.bounds = shape.bounds & next.bounds;
    if (next.scalar && shape.scalar == nullptr) shape.scalar = &*next.scalar;
    // Numbers, which have more than one spelling, are compared by their bounds.
    if (next.scalar && (next.bounds.types & kNumber) == 0 && next.scalar->json != shape.scalar->json)
      return false;
    narrow_types(shape.bounds, shape.scalar != nullptr);
    if (shape.bounds.types == 0) return false;
  }
  return true;
}

const std::vector<Shape>& Shapes::of(const Conjunction& conjunction) {
  budget_.spend(16 + conjunction.size());
  if (const auto known = known_.find(conjunction); known != known_.end()) return known->second;
  std::vector<Shape> shapes;
  std::vector<Partial> open(1);
  open[0].pending.assign(conjunction.rbegin(), conjunction.rend());
  if (!absorb(open[0])) open.clear();
  while (!open.empty()) {
    Partial partial = std::move(open.back());
    open.pop_back();
    if (partial.undecided.empty()) {
      if (++alternatives_ > kMaxAlternatives) {
        fail(ErrorKind::kLimitExceeded, "it has more than the limit of {} alternatives", kMaxAlternatives);
      }
      shapes.push_back(std::move(partial.shape));
      continue;
    }
    const auto [owner, any] = partial.undecided.back();
    partial.undecided.pop_back();
    for (auto i = static_cast<uint32_t>(any->options.size()); i-- > 0;) {
      budget_.spend(64 + 16 * partial.seen.size());
      Partial branch = partial;
      branch.pending.push_back(any->options[i]);
      if (any->is_exclusive) branch.shape.rivals.push_back({owner, any, i});
      if (absorb(branch)) open.push_back(std::move(branch));
    }
  }
  return known_[conjunction] = std::move(shapes);
}

const Automaton& Shapes::pattern(const std::string& text, Certainty certainty, SubschemaId owner,
                                 std::string_view keyword) {
  budget_.spend(16 + text.size() / 8);
  std::pair key(text, certainty);
  if (const auto known = patterns_.find(key); known != patterns_.end()) return known->second;
  try {
    return patterns_.emplace(std::move(key), compile_regex(text, budget_, certainty)).first->second;
  } catch (const Error& error) {
    fail(error.kind(), "{}: \"{}\" {} cannot be enforced: {}", path(owner), keyword, quote(text),
         error.what());
  }
}

bool Shapes::matches_patterns(const Shape& shape, std::string_view text, Certainty certainty) {
  return std::ranges::all_of(shape.parts, [&](SubschemaId id) {
    const std::string* own = subschemas_[id].pattern;
    budget_.spend(own == nullptr ? 1 : text.size());
    return own == nullptr || pattern(*own, certainty, id, "pattern").matches(text);
  });
}

Conjunction Shapes::item(const Shape& shape, size_t index) const {
  Conjunction all;
  budget_.spend(shape.parts.size());
  for (const SubschemaId id : shape.parts) {
    const Subschema& part = subschemas_[id];
    if (part.prefix_items && index < part.prefix_items->size()) {
      all.push_back((*part.prefix_items)[index]);
    } else if (part.other_items) {
      all.push_back(*part.other_items);
    }
  }
  return all;
}

size_t Shapes::prefix_items(const Shape& shape) const {
  size_t most = 0;
  for (const SubschemaId id : shape.parts) {
    if (const auto& prefix = subschemas_[id].prefix_items) most = std::max(most, prefix->size());
  }
  return most;
}

Conjunction Shapes::property(const Shape& shape, std::string_view name, Certainty certainty) {
  const Certainty opposite = certainty == Certainty::kSurely ? Certainty::kMaybe : Certainty::kSurely;
  Conjunction all;
  for (const SubschemaId id : shape.parts) {
    const Subschema& part = subschemas_[id];
    budget_.spend((8 + name.size()) * (1 + part.pattern_properties.size()));
    const auto named = part.properties.find(name);
    bool is_covered = named != part.properties.end();
    if (is_covered) all.push_back(named->second);
    for (const auto& [text, value] : part.pattern_properties) {
      if (pattern(text, opposite, id, "patternProperties").matches(name)) all.push_back(value);
      is_covered |= pattern(text, certainty, id, "patternProperties").matches(name);
    }
    if (!is_covered && part.other_properties) all.push_back(*part.other_properties);
  }
  return all;
}

std::vector<std::string_view> Shapes::required(const Shape& shape) const {
  std::set<std::string_view> names;
  for (const SubschemaId id : shape.parts) {
    budget_.spend(1 + 16 * subschemas_[id].required.size());
    names.insert(subschemas_[id].required.begin(), subschemas_[id].required.end());
  }
  return {names.begin(), names.end()};
}

std::vector<std::string_view> Shapes::declared(const Shape& shape) const {
  std::vector<std::string_view> names;
  std::set<std::string_view> seen;
  for (const auto list : {&Subschema::property_order, &Subschema::required}) {
    for (const SubschemaId id : shape.parts) {
      budget_.spend(1 + 16 * (subschemas_[id].*list).size());
      for (const std::string& name : subschemas_[id].*list) {
        if (seen.insert(name).second) names.emplace_back(name);
      }
    }
  }
  return names;
}

Types Shapes::written_types(const Shape& shape) const {
  if (shape.bounds.types != kAnyType) return shape.bounds.types;
  Types implied = 0;
  for (const SubschemaId id : shape.parts) {
    const Subschema& part = subschemas_[id];
    if (part.declares_properties) implied |= kObject;
    if (part.prefix_items || part.other_items) implied |= kArray;
  }
  return implied == 0 ? kAnyType : implied;
}

bool Shapes::writes_undeclared(const Shape& shape) const {
  bool declares = false;
  for (const SubschemaId id : shape.parts) {
    const Subschema& part = subschemas_[id];
    if (part.other_properties || !part.pattern_properties.empty()) return true;
    declares |= part.declares_properties;
  }
  return !declares || shape.bounds.properties.least > declared(shape).size();
}

}  // namespace triga::grammar
