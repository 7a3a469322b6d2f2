// A small vocabulary, and ways to drive a matcher through it without a model.
#pragma once

#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/grammar.h"

namespace triga::test {

using GrammarPtr = std::shared_ptr<const grammar::Grammar>;

// Ids 0 to 255 are the bytes. Then come these two, and pieces that cross every kind of boundary.
constexpr TokenId kControlToken = 256;  // has no bytes
constexpr TokenId kTagToken = 257;      // "<tag>"
const std::vector<std::string>& sample_pieces();
std::shared_ptr<const grammar::TokenTable> sample_table();

// `schema` is JSON text, and is called "schema" in errors.
GrammarPtr grammar_of(std::string_view schema);
GrammarPtr bare_grammar_of(std::string_view schema, std::string_view marker);

bool is_set(std::span<const uint64_t> mask, TokenId id);
std::string text_of(std::span<const TokenId> ids);

// Whether the text, a byte at a time, is a whole answer.
bool accepts(const GrammarPtr& grammar, std::string_view text);

struct Walk {
  std::vector<TokenId> ids;
  bool is_finished = false;
};

// Takes allowed tokens at random, and leans more and more towards closing. Aborts at a dead end.
Walk random_walk(const GrammarPtr& grammar, std::mt19937& random, size_t most_tokens = 2000);

// The first token on which the mask after `prefix` differs from what a new matcher accepts there.
std::optional<TokenId> find_wrong_bit(const GrammarPtr& grammar, std::span<const TokenId> prefix);

}  // namespace triga::test
