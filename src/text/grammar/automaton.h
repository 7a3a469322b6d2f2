// Deterministic finite automata over Unicode characters.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/char_set.h"
#include "text/grammar/grammar_limits.h"

namespace triga::grammar {

// State 0 is the start. A character with no edge is refused, and surrogates never have one.
class Automaton {
 public:
  struct Edge {
    char32_t first;
    char32_t last;
    uint32_t target;
  };

  uint32_t add_state(bool accepts);
  // A state's edges must be added in ascending order.
  void add_edge(uint32_t state, Edge edge);
  void set_accepts(uint32_t state) { states_[state].accepts = true; }

  uint32_t size() const { return static_cast<uint32_t>(states_.size()); }
  bool accepts(uint32_t state) const { return states_[state].accepts; }
  std::span<const Edge> edges(uint32_t state) const { return states_[state].edges; }
  // Those that end at `character` or after it.
  std::span<const Edge> edges_from(uint32_t state, char32_t character) const;

  bool matches(std::string_view text) const;

 private:
  struct State {
    std::vector<Edge> edges;
    bool accepts;
  };
  std::vector<State> states_;
};

Automaton any_text();
Automaton one_of_words(std::vector<std::string> words, Budget& budget);
// Texts in which `marker` does not occur.
Automaton text_without(std::string_view marker, Budget& budget);
// Texts such that, with `marker` after them, that is its first occurrence.
Automaton text_before(std::string_view marker, Budget& budget);

Automaton intersection(const Automaton& left, const Automaton& right, Budget& budget);
Automaton complement(const Automaton& automaton, Budget& budget);

}  // namespace triga::grammar
