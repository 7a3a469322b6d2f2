#include "text/grammar/automaton.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/utf8.h"

namespace triga::grammar {
namespace {

constexpr size_t kStepsForState = 16;
constexpr size_t kStepsForEdge = 4;

std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const Utf8Char next = decode_utf8(text);
    characters += next.code_point;
    text.remove_prefix(next.size);
  }
  return characters;
}

// Knuth, Morris and Pratt's search: a state is how much of the marker the text ends with.
class MarkerSearch {
 public:
  MarkerSearch(std::string_view marker, Budget& budget) : marker_(characters_of(marker)) {
    uint32_t fallback = 0;
    for (uint32_t state = 0; state < marker_.size(); ++state) {
      Moves moves = state == 0 ? Moves() : moves_[fallback];
      if (state > 0) fallback = next(fallback, marker_[state]);
      moves[marker_[state]] = state + 1;
      budget.spend(marker_.size() + kStepsForState * moves.size());
      moves_.push_back(std::move(moves));
    }
  }

  // Whether writing the marker from this state would complete it before its last character.
  bool ends_early(uint32_t state) const {
    for (size_t i = 0; i + 1 < marker_.size(); ++i) {
      state = next(state, marker_[i]);
      if (state == marker_.size()) return true;
    }
    return false;
  }

  Automaton avoiding(bool marker_follows) const {
    if (marker_.empty()) return any_text();
    Automaton automaton;
    for (uint32_t state = 0; state < marker_.size(); ++state) {
      automaton.add_state(!marker_follows || !ends_early(state));
      char32_t first = 0;
      for (const auto& [character, target] : moves_[state]) {
        if (first < character) automaton.add_edge(state, {first, character - 1, 0});
        if (target < marker_.size()) automaton.add_edge(state, {character, character, target});
        first = character + 1;
      }
      automaton.add_edge(state, {first, kLastCharacter, 0});
    }
    return automaton;
  }

 private:
  using Moves = std::map<char32_t, uint32_t>;  // other characters lead to state 0

  uint32_t next(uint32_t state, char32_t character) const {
    const auto move = moves_[state].find(character);
    return move == moves_[state].end() ? 0 : move->second;
  }

  std::u32string marker_;
  std::vector<Moves> moves_;
};

}  // namespace

uint32_t Automaton::add_state(bool accepts) {
  if (states_.size() == kMaxAutomatonStates) {
    fail(ErrorKind::kLimitExceeded, "matching takes more than the limit of {} states", kMaxAutomatonStates);
  }
  states_.push_back({{}, accepts});
  return size() - 1;
}

void Automaton::add_edge(uint32_t state, Edge edge) {
  std::vector<Edge>& edges = states_[state].edges;
  const auto append = [&](char32_t first, char32_t last) {
    if (first > last) return;
    if (!edges.empty() && edges.back().target == edge.target && edges.back().last + 1 == first) {
      edges.back().last = last;
    } else {
      edges.push_back({first, last, edge.target});
    }
  };
  append(edge.first, std::min<char32_t>(edge.last, kFirstSurrogate - 1));
  append(std::max<char32_t>(edge.first, kLastSurrogate + 1), edge.last);
}

std::span<const Automaton::Edge> Automaton::edges_from(uint32_t state, char32_t character) const {
  const std::span<const Edge> all = edges(state);
  return {std::ranges::lower_bound(all, character, {}, &Edge::last), all.end()};
}

bool Automaton::matches(std::string_view text) const {
  uint32_t state = 0;
  for (const char32_t character : characters_of(text)) {
    const std::span<const Edge> rest = edges_from(state, character);
    if (rest.empty() || rest[0].first > character) return false;
    state = rest[0].target;
  }
  return accepts(state);
}

Automaton any_text() {
  Automaton automaton;
  automaton.add_edge(automaton.add_state(true), {0, kLastCharacter, 0});
  return automaton;
}

Automaton one_of_words(std::vector<std::string> words, Budget& budget) {
  std::ranges::sort(words);  // UTF-8 sorts as its characters do, so a shared edge is always the latest
  Automaton trie;
  trie.add_state(false);
  for (const std::string& word : words) {
    budget.spend(kStepsForState * (word.size() + 1));
    uint32_t state = 0;
    for (const char32_t character : characters_of(word)) {
      if (trie.edges(state).empty() || trie.edges(state).back().last != character) {
        trie.add_edge(state, {character, character, trie.add_state(false)});
      }
      state = trie.edges(state).back().target;
    }
    trie.set_accepts(state);
  }
  return trie;
}

Automaton text_without(std::string_view marker, Budget& budget) {
  return MarkerSearch(marker, budget).avoiding(/*marker_follows=*/false);
}

Automaton text_before(std::string_view marker, Budget& budget) {
  return MarkerSearch(marker, budget).avoiding(/*marker_follows=*/true);
}

Automaton intersection(const Automaton& left, const Automaton& right, Budget& budget) {
  Automaton product;
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  std::unordered_map<uint64_t, uint32_t> state_of_pair;
  const auto state_of = [&](uint32_t in_left, uint32_t in_right) {
    const auto [entry, is_new] =
        state_of_pair.try_emplace(uint64_t{in_left} << 32 | in_right, product.size());
    if (is_new) {
      product.add_state(left.accepts(in_left) && right.accepts(in_right));
      pairs.emplace_back(in_left, in_right);
    }
    return entry->second;
  };
  state_of(0, 0);
  for (uint32_t state = 0; state < pairs.size(); ++state) {
    const auto lefts = left.edges(pairs[state].first);
    const auto rights = right.edges(pairs[state].second);
    budget.spend(kStepsForState + kStepsForEdge * (lefts.size() + rights.size()));
    for (auto a = lefts.begin(), b = rights.begin(); a != lefts.end() && b != rights.end();) {
      const char32_t first = std::max(a->first, b->first);
      const char32_t last = std::min(a->last, b->last);
      if (first <= last) product.add_edge(state, {first, last, state_of(a->target, b->target)});
      ++(a->last == last ? a : b);
    }
  }
  return product;
}

Automaton complement(const Automaton& automaton, Budget& budget) {
  Automaton result;
  const uint32_t sink = automaton.size();
  for (uint32_t state = 0; state < sink; ++state) {
    budget.spend(kStepsForState + 2 * kStepsForEdge * automaton.edges(state).size());
    result.add_state(!automaton.accepts(state));
    char32_t next = 0;
    for (const Automaton::Edge& edge : automaton.edges(state)) {
      if (next < edge.first) result.add_edge(state, {next, edge.first - 1, sink});
      result.add_edge(state, edge);
      next = edge.last + 1;
    }
    result.add_edge(state, {next, kLastCharacter, sink});
  }
  result.add_edge(result.add_state(true), {0, kLastCharacter, sink});
  return result;
}

}  // namespace triga::grammar
