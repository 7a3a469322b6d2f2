#include "text/grammar/exclusion.h"

#include <algorithm>

namespace triga::grammar {
namespace {

constexpr size_t kMaxProofDepth = 4;  // levels of objects and arrays in which to look for a difference

// Each test answers whether no value that we write for `own` is valid for `rival`. In doubt, it is false.
class Prover {
 public:
  explicit Prover(Shapes& shapes) : shapes_(shapes) {}

  std::vector<std::string_view> tags;

  bool excludes(const Conjunction& own, const Conjunction& rival, size_t depth) {
    if (depth > kMaxProofDepth) return false;
    return std::ranges::all_of(shapes_.of(own),
                               [&](const Shape& shape) { return excludes(shape, rival, depth); });
  }

  bool excludes(const Shape& own, const Conjunction& rival, size_t depth) {
    return std::ranges::all_of(shapes_.of(rival),
                               [&](const Shape& shape) { return excludes(own, shape, depth); });
  }

 private:
  bool excludes(const Shape& own, const Shape& rival, size_t depth) {
    shapes_.budget().spend(2 + own.parts.size());
    const Bounds both = own.bounds & rival.bounds;
    const Types shared = shapes_.written_types(own) & rival.bounds.types;
    if (own.scalar != nullptr && rival.scalar != nullptr && (shared & kNumber) == 0) {
      return own.scalar->json != rival.scalar->json;
    }
    const auto lacks = [&](Types types) { return (shared & types) == 0; };
    return lacks(kNull | kBoolean) &&
           (lacks(kNumber) || both.numbers.least > both.numbers.most ||
            (own.scalar != nullptr && !rival.bounds.numbers.contains(own.bounds.numbers.least))) &&
           (lacks(kString) || both.length.empty() || strings_differ(own, rival)) &&
           (lacks(kArray) || both.items.empty() || arrays_differ(own, rival, depth)) &&
           (lacks(kObject) || both.properties.empty() || objects_differ(own, rival, depth));
  }

  bool strings_differ(const Shape& own, const Shape& rival) {
    if (own.scalar != nullptr) return !shapes_.matches_patterns(rival, own.scalar->text, Certainty::kMaybe);
    return rival.scalar != nullptr && !shapes_.matches_patterns(own, rival.scalar->text, Certainty::kSurely);
  }

  bool arrays_differ(const Shape& own, const Shape& rival, size_t depth) {
    const size_t distinct = std::max(shapes_.prefix_items(own), shapes_.prefix_items(rival)) + 1;
    const size_t present = std::max(own.bounds.items.least, rival.bounds.items.least);
    for (size_t i = 0; i < std::min(distinct, present); ++i) {
      if (excludes(shapes_.item(own, i), shapes_.item(rival, i), depth + 1)) return true;
    }
    return false;
  }

  bool objects_differ(const Shape& own, const Shape& rival, size_t depth) {
    const auto differs = [&](std::string_view name) {
      return excludes(shapes_.property(own, name, Certainty::kSurely),
                      shapes_.property(rival, name, Certainty::kMaybe), depth + 1);
    };
    if (depth == 0 && std::ranges::any_of(tags, differs)) return true;
    if (std::ranges::any_of(shapes_.required(own), differs)) return true;

    std::vector<std::string_view> declared = shapes_.declared(own);
    std::ranges::sort(declared);
    const bool is_closed = !shapes_.writes_undeclared(own);
    for (const std::string_view name : shapes_.required(rival)) {
      if ((is_closed && !std::ranges::binary_search(declared, name)) || differs(name)) return true;
    }
    if (depth > 0) return false;
    for (const std::string_view name : declared) {
      if (!is_constant(shapes_.property(own, name, Certainty::kSurely)) || !differs(name)) continue;
      tags.push_back(name);
      return true;
    }
    return false;
  }

  bool is_constant(const Conjunction& conjunction) {
    const std::vector<Shape>& all = shapes_.of(conjunction);
    return !all.empty() &&
           std::ranges::all_of(all, [](const Shape& shape) { return shape.scalar != nullptr; });
  }

  Shapes& shapes_;
};

}  // namespace

std::vector<std::string_view> exclude_rivals(const Shape& shape, Shapes& shapes) {
  Prover prover(shapes);
  for (const auto& [owner, one_of, chosen] : shape.rivals) {
    if (one_of == nullptr) {
      if (prover.excludes(shape, Conjunction{*shapes[owner].negated}, 0)) continue;
      fail(ErrorKind::kUnsupported, "{}: \"not\" cannot be enforced: the other keywords do not rule it out",
           shapes.path(owner));
    }
    for (size_t i = 0; i < one_of->options.size(); ++i) {
      if (i == chosen || prover.excludes(shape, Conjunction{one_of->options[i]}, 0)) continue;
      fail(ErrorKind::kUnsupported,
           "{}: \"oneOf\" cannot be enforced: a value might match both option {} and option {}. Use "
           "\"anyOf\", or "
           "give each option a property with a \"const\" of its own.",
           shapes.path(owner), chosen, i);
    }
  }
  return std::move(prover.tags);
}

}  // namespace triga::grammar
