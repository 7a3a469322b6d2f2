#include "text/grammar/walk.h"

#include <algorithm>
#include <array>
#include <bit>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/token_table.h"

namespace triga::test {
namespace {

using grammar::Matcher;

// Split at "|".
constexpr std::string_view kPieces =
    "a|ab|abc|abcd|name|hello|abcdefghijklmnopq|abcdefghijklmnopqrstuvwxyz|Ab|ABC|Hello| a| the| hello| The| "
    " |    |"
    "                    |\n |\n\n|\n  "
    "|\t\t|a\n|a_b|a.b|a@b|.com|--|..|://|12|000|2024|-0|0.|.5|e-|e+3|1e|1,|1}|1]|"
    "{\"|\":|\": |\":\"|\",\"|\", \"|\"}|\"]|\"\"|\"a|a\"|abc\"|ab\",|[{|}]|},{|[]|{}|]]|}}|true|false|null|"
    "\\n|\\\"|\\\\|\\u|\\u00|\\u00e9|\\ud83e|\\udd99|\\ud83e\\udd99|\\ud800|\\udc00|\\x|"
    "é|éa| "
    "é|é.|世|世界|世界世界|🦙|٣|\u00a0|\u2028|\xe4\xb8|\x96\xe7|\xf0\x9f|\xa6\x99|a\xc3|\xa9\"|\xed\xa0|"
    "\xe0\x80|"
    "</|</p|</p>|p>|>x|a</p>|</p>a|<<|\n</|<tag|ag>";

// Bytes that lead somewhere new, and that an even choice would seldom take.
constexpr std::array<TokenId, 9> kTurns = {'\\', '\\', 'u', ',', '[', '{', '"', '.', '@'};

constexpr std::array<TokenId, 3> kClosers = {'"', ']', '}'};

template <class AddRule>
GrammarPtr finish(std::string_view schema, AddRule add_rule) {
  const Json json = parse_json(schema, "schema");
  grammar::Builder builder;
  const grammar::Rule root = add_rule(builder, grammar::Schema{json, json, "schema"});
  return std::move(builder).finish(root, sample_table());
}

std::vector<TokenId> ids_in(std::span<const uint64_t> mask) {
  std::vector<TokenId> ids;
  for (size_t word = 0; word < mask.size(); ++word) {
    for (uint64_t bits = mask[word]; bits != 0; bits &= bits - 1) {
      ids.push_back(static_cast<TokenId>(word * 64 + std::countr_zero(bits)));
    }
  }
  return ids;
}

}  // namespace

const std::vector<std::string>& sample_pieces() {
  static const std::vector<std::string> kAll = [] {
    std::vector<std::string> all;
    all.reserve(512);
    for (int byte = 0; byte < 256; ++byte) all.emplace_back(1, static_cast<char>(byte));
    all.insert(all.end(), {"", "<tag>"});
    for (size_t begin = 0, end = 0; begin < kPieces.size(); begin = end + 1) {
      end = std::min(kPieces.find('|', begin), kPieces.size());
      all.emplace_back(kPieces.substr(begin, end - begin));
    }
    return all;
  }();
  return kAll;
}

std::shared_ptr<const grammar::TokenTable> sample_table() {
  static const auto kTable = std::make_shared<const grammar::TokenTable>(sample_pieces());
  return kTable;
}

GrammarPtr grammar_of(std::string_view schema) {
  return finish(schema,
                [](grammar::Builder& builder, const grammar::Schema& read) { return builder.json(read); });
}

GrammarPtr bare_grammar_of(std::string_view schema, std::string_view marker) {
  return finish(schema, [&](grammar::Builder& builder, const grammar::Schema& read) {
    return builder.bare_value_through(read, marker);
  });
}

bool is_set(std::span<const uint64_t> mask, TokenId id) { return (mask[id / 64] >> (id % 64) & 1) != 0; }

std::string text_of(std::span<const TokenId> ids) {
  std::string text;
  for (const TokenId id : ids) text += sample_pieces()[id];
  return text;
}

bool accepts(const GrammarPtr& grammar, std::string_view text) {
  Matcher matcher(grammar);
  for (const char byte : text) {
    if (!is_set(matcher.allowed_tokens(), static_cast<uint8_t>(byte))) return false;
    matcher.accept(static_cast<uint8_t>(byte));
  }
  return matcher.may_end();
}

Walk random_walk(const GrammarPtr& grammar, std::mt19937& random, size_t most_tokens) {
  Matcher matcher(grammar);
  Walk walk;
  const size_t patience = 20 + random() % 200;
  while (walk.ids.size() < most_tokens) {
    const std::span<const uint64_t> mask = matcher.allowed_tokens();
    const std::vector<TokenId> allowed = ids_in(mask);
    TRIGA_CHECK(!allowed.empty() || matcher.may_end());
    if (matcher.may_end() && (allowed.empty() || random() % 8 == 0)) {
      walk.is_finished = true;
      break;
    }
    TokenId id = allowed[random() % allowed.size()];
    const bool is_closing = random() % patience < walk.ids.size() && random() % 8 != 0;
    const TokenId turn = kTurns[random() % kTurns.size()];
    if (random() % 4 == 0 && is_set(mask, turn)) id = turn;
    for (const TokenId closer : kClosers) {
      if (is_closing && is_set(mask, closer)) id = closer;
    }
    matcher.accept(id);
    walk.ids.push_back(id);
  }
  return walk;
}

std::optional<TokenId> find_wrong_bit(const GrammarPtr& grammar, std::span<const TokenId> prefix) {
  Matcher masked(grammar);
  for (const TokenId id : prefix) {
    masked.allowed_tokens();
    masked.accept(id);
  }
  const std::span<const uint64_t> mask = masked.allowed_tokens();
  for (TokenId id = 0; id < std::ssize(sample_pieces()); ++id) {
    Matcher fresh(grammar);
    for (const TokenId earlier : prefix) fresh.accept(earlier);
    bool is_taken = true;
    try {
      fresh.accept(id);
    } catch (const Error&) {
      is_taken = false;
    }
    if (is_taken != is_set(mask, id)) return id;
  }
  return std::nullopt;
}

}  // namespace triga::test
