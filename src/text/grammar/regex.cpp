// Lookaheads make the expression an alternating automaton: a place may demand two things of the rest of the
// text, or the opposite of one. A deterministic state is then a Boolean formula over places, and its
// successor is Brzozowski's derivative.
#include "text/grammar/regex.h"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "text/grammar/regex_parser.h"

namespace triga::grammar {
namespace {

constexpr uint32_t kUnknown = UINT32_MAX;
constexpr size_t kMaxRecursion = 1000;

enum class Op : char32_t { kOr, kAnd, kNot, kCharacter, kEnd, kStart };

void check_recursion(size_t depth) {
  if (depth > kMaxRecursion) {
    fail(ErrorKind::kLimitExceeded, "it chains more than the limit of {} optional parts", kMaxRecursion);
  }
}

// A demand on the rest of the text.
struct Place {
  Op op;
  std::vector<uint32_t> next;
  uint32_t set = 0;  // for kCharacter
};

class Places {
 public:
  Places(const Regex& regex, Certainty certainty, Budget& budget) : budget_(budget) {
    anything_ = add({Op::kAnd});
    start_ = add({Op::kOr});
    const uint32_t here = translate(regex, anything_, certainty == Certainty::kSurely);
    const uint32_t later = character(every_character_, start_);
    places_[start_].next = {here, later};
  }

  uint32_t start() const { return start_; }
  size_t size() const { return places_.size(); }
  const Place& operator[](uint32_t index) const { return places_[index]; }
  const std::vector<const CharSet*>& sets() const { return sets_; }

 private:
  uint32_t add(Place place) {
    budget_.spend(32 + place.next.size());
    places_.push_back(std::move(place));
    return static_cast<uint32_t>(places_.size() - 1);
  }

  uint32_t character(const CharSet& set, uint32_t next) {
    const auto [entry, is_new] = index_of_set_.try_emplace(&set, sets_.size());
    if (is_new) sets_.push_back(&set);
    return add({Op::kCharacter, {next}, entry->second});
  }

  // The place that demands `regex`, and then what `next` does.
  uint32_t translate(const Regex& regex, uint32_t next, bool surely) {
    budget_.spend(1);
    switch (regex.kind) {
      case Regex::kClass: return character(surely ? regex.characters.surely : regex.characters.maybe, next);
      case Regex::kSequence:
        for (size_t i = regex.parts.size(); i-- > 0;) next = translate(regex.parts[i], next, surely);
        return next;
      case Regex::kChoice: {
        std::vector<uint32_t> options;
        options.reserve(regex.parts.size());
        for (const Regex& part : regex.parts) options.push_back(translate(part, next, surely));
        return options.size() == 1 ? options[0] : add({Op::kOr, std::move(options)});
      }
      case Regex::kRepeat: return repeat(regex, next, surely);
      case Regex::kStart: return add({Op::kStart, {next}});
      case Regex::kEnd: {
        uint32_t end = add({Op::kEnd});
        if (!surely) end = add({Op::kOr, {end, character(line_feed_, end)}});  // as Python's "$" does
        return add({Op::kAnd, {end, next}});
      }
      case Regex::kLookahead: return add({Op::kAnd, {translate(regex.parts[0], anything_, surely), next}});
      case Regex::kNegativeLookahead: break;
    }
    return add({Op::kAnd, {add({Op::kNot, {translate(regex.parts[0], anything_, !surely)}}), next}});
  }

  uint32_t repeat(const Regex& regex, uint32_t next, bool surely) {
    uint32_t rest = next;
    if (regex.most == kNoLimit) {
      rest = add({Op::kOr});
      const uint32_t again = translate(regex.parts[0], rest, surely);
      places_[rest].next = {again, next};
    } else {
      for (uint32_t i = regex.least; i < regex.most; ++i) {
        rest = add({Op::kOr, {translate(regex.parts[0], rest, surely), next}});
      }
    }
    for (uint32_t i = 0; i < regex.least; ++i) rest = translate(regex.parts[0], rest, surely);
    return rest;
  }

  Budget& budget_;
  const CharSet every_character_ = {{0, kLastCharacter}};
  const CharSet line_feed_ = {{'\n', '\n'}};
  std::vector<Place> places_;
  std::vector<const CharSet*> sets_;
  std::map<const CharSet*, uint32_t> index_of_set_;
  uint32_t anything_ = 0;
  uint32_t start_ = 0;
};

// Unicode, cut into runs. Runs that no set tells apart share a class.
struct Classes {
  std::vector<Automaton::Edge> runs;  // the target is the class
  std::vector<char32_t> examples;     // one for each class
};

Classes classes_of(const std::vector<const CharSet*>& sets, Budget& budget) {
  std::u32string cuts = {0, kLastCharacter + 1};
  for (const CharSet* set : sets) {
    budget.spend(8 * set->ranges().size());
    for (const CharRange range : set->ranges()) cuts += {range.first, range.last + 1};
  }
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  budget.spend(cuts.size() * sets.size());

  Classes classes;
  std::unordered_map<std::string, uint32_t> class_of_members;
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    std::string members;
    for (const CharSet* set : sets) members += static_cast<char>(set->contains(cuts[i]));
    const auto [entry, is_new] = class_of_members.try_emplace(std::move(members), classes.examples.size());
    if (is_new) classes.examples.push_back(cuts[i]);
    classes.runs.push_back({cuts[i], cuts[i + 1] - 1, entry->second});
  }
  return classes;
}

class Determinizer {
 public:
  Determinizer(const Places& places, Budget& budget)
      : places_(places),
        budget_(budget),
        classes_(classes_of(places.sets(), budget)),
        formula_of_place_(places.size(), kUnknown),
        is_open_(places.size()) {
    intern(Op::kOr, {});
    intern(Op::kAnd, {});
  }

  Automaton run() {
    Automaton automaton;
    std::vector<uint32_t> formula_of_state;
    const auto state_of = [&](uint32_t formula) {
      if (formulas_[formula].state == kUnknown) {
        formulas_[formula].state = automaton.add_state(formulas_[formula].accepts_empty);
        formula_of_state.push_back(formula);
      }
      return formulas_[formula].state;
    };
    state_of(expand(places_.start(), /*at_start=*/true, 0));
    for (uint32_t state = 0; state < formula_of_state.size(); ++state) {
      budget_.spend(3 * classes_.runs.size());
      for (const Automaton::Edge& run : classes_.runs) {
        const uint32_t next = derive(formula_of_state[state], run.target, 0);
        if (next != kFalse) automaton.add_edge(state, {run.first, run.last, state_of(next)});
      }
    }
    return automaton;
  }

 private:
  static constexpr uint32_t kFalse = 0;
  static constexpr uint32_t kTrue = 1;

  struct Formula {
    Op op;
    std::u32string_view operands;  // formulas, or for kCharacter its place; a view of the key in `interned_`
    bool accepts_empty;
    uint32_t state = kUnknown;
  };

  uint32_t intern(Op op, std::u32string operands) {
    operands += static_cast<char32_t>(op);
    const auto [entry, is_new] = interned_.try_emplace(std::move(operands), formulas_.size());
    if (!is_new) return entry->second;
    const std::u32string_view view(entry->first.data(), entry->first.size() - 1);
    budget_.spend(32 + view.size() + classes_.examples.size());
    const auto accepts = [&](char32_t operand) { return formulas_[operand].accepts_empty; };
    bool accepts_empty = op == Op::kEnd;
    if (op == Op::kOr) accepts_empty = std::ranges::any_of(view, accepts);
    if (op == Op::kAnd) accepts_empty = std::ranges::all_of(view, accepts);
    if (op == Op::kNot) accepts_empty = !accepts(view[0]);
    formulas_.push_back({op, view, accepts_empty});
    derivatives_.resize(formulas_.size() * classes_.examples.size(), kUnknown);
    return entry->second;
  }

  // Flattened, sorted and without repeats, so that equal formulas mostly become one.
  uint32_t combine(Op op, const std::u32string& operands) {
    if (op == Op::kNot) {
      if (operands[0] <= kTrue) return operands[0] == kTrue ? kFalse : kTrue;
      return intern(op, operands);
    }
    std::u32string flat;
    for (const char32_t operand : operands) {
      if (operand == (op == Op::kOr ? kTrue : kFalse)) return operand;
      if (formulas_[operand].op == op) {
        flat += formulas_[operand].operands;
      } else {
        flat += operand;
      }
    }
    budget_.spend(4 + operands.size() + 2 * flat.size());
    std::ranges::sort(flat);
    flat.erase(std::unique(flat.begin(), flat.end()), flat.end());
    return flat.size() == 1 ? uint32_t{flat[0]} : intern(op, std::move(flat));
  }

  // A place, as a formula over the places that read a character next.
  uint32_t expand(uint32_t index, bool at_start, size_t depth) {
    if (!at_start && formula_of_place_[index] != kUnknown) return formula_of_place_[index];
    check_recursion(depth);
    if (is_open_[index]) {  // a loop that went round without reading anything adds nothing
      ++loops_cut_;
      return kFalse;
    }
    const Place& place = places_[index];
    if (place.op == Op::kCharacter) return intern(place.op, {index});
    if (place.op == Op::kEnd) return intern(place.op, {});
    if (place.op == Op::kStart) return at_start ? expand(place.next[0], true, depth + 1) : kFalse;

    const size_t loops_before = loops_cut_;
    std::u32string operands;
    is_open_[index] = true;
    for (const uint32_t next : place.next) operands.push_back(expand(next, at_start, depth + 1));
    is_open_[index] = false;
    const uint32_t formula = combine(place.op, operands);
    if (!at_start && (depth == 0 || loops_cut_ == loops_before)) formula_of_place_[index] = formula;
    return formula;
  }

  uint32_t derive(uint32_t index, uint32_t character_class, size_t depth) {
    const size_t slot = index * classes_.examples.size() + character_class;
    if (derivatives_[slot] != kUnknown) return derivatives_[slot];
    check_recursion(depth);
    const Formula formula = formulas_[index];
    uint32_t derivative = kFalse;
    if (formula.op == Op::kCharacter) {
      const Place& place = places_[formula.operands[0]];
      if (places_.sets()[place.set]->contains(classes_.examples[character_class])) {
        derivative = expand(place.next[0], /*at_start=*/false, 0);
      }
    } else if (formula.op != Op::kEnd) {
      std::u32string operands;
      for (const char32_t operand : formula.operands) {
        operands.push_back(derive(operand, character_class, depth + 1));
      }
      derivative = combine(formula.op, operands);
    }
    return derivatives_[slot] = derivative;
  }

  const Places& places_;
  Budget& budget_;
  Classes classes_;
  std::unordered_map<std::u32string, uint32_t> interned_;  // by its operands and then its op
  std::vector<Formula> formulas_;
  std::vector<uint32_t> derivatives_;  // [formulas, classes]
  std::vector<uint32_t> formula_of_place_;
  std::vector<bool> is_open_;  // places that expand() is inside of
  size_t loops_cut_ = 0;
};

}  // namespace

Automaton compile_regex(std::string_view pattern, Budget& budget, Certainty certainty) {
  const Regex regex = parse_regex(pattern, budget);
  const Places places(regex, certainty, budget);
  return Determinizer(places, budget).run();
}

}  // namespace triga::grammar
