// Text to token ids and back, as the `tokenizers` library does it. See docs/tokenizers.md.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_range.h"
#include "triga/token.h"

namespace triga {

class GgufFile;

namespace tokenization {
struct Parts;
}

struct EncodeOptions {
  // Adds what the post-processor adds, such as BOS. Off for a rendered chat, whose template writes those.
  bool add_special_tokens = true;
  // Sorted, disjoint ranges that came from chat messages. A special token that overlaps one stays plain
  // text. Nothing else changes: the text is not split at their edges, and other added tokens still match.
  std::span<const ByteRange> literal;
};

// Immutable and thread-safe. Copies are cheap and share the tables.
class Tokenizer {
 public:
  // Reads tokenizer.json, and the EOS token from tokenizer_config.json and special_tokens_map.json.
  static Tokenizer from_folder(const std::filesystem::path& folder);
  // Keeps no reference to `file`.
  static Tokenizer from_gguf(const GgufFile& file);
  // `text` is a tokenizer.json; `source` stands for it in errors.
  static Tokenizer from_json(std::string_view text, std::string_view source);

  // Throws kInvalidArgument unless `text` is UTF-8.
  std::vector<TokenId> encode(std::string_view text, const EncodeOptions& options = {}) const;
  // Always UTF-8: bytes that form no character become U+FFFD. An id that has no token gives nothing.
  std::string decode(std::span<const TokenId> ids, bool keep_special) const;

  // What a token adds in the middle of a text, which need not be whole characters. Empty if there is none.
  std::string token_bytes(TokenId id) const;
  // Whether it is a control token, which a chat message cannot make and decoding can skip.
  bool is_special(TokenId id) const;
  // The added token, special or not, that is exactly this text.
  std::optional<TokenId> find_added_token(std::string_view text) const;

  // The greatest id, plus one. A model's own vocabulary may be padded beyond it.
  size_t size() const;
  // The tokens that end a text or a turn, sorted. A model's configs may name more.
  const std::vector<TokenId>& end_of_sequence_ids() const;
  // The most bytes that one StreamDecoder::push and a finish after it can append.
  size_t max_token_bytes() const;
  // A text this long has no fewer, so one that is far too long need not be encoded.
  size_t least_tokens(size_t bytes) const {
    constexpr size_t kMostShrinkage = 3;  // by Unicode normalisation
    return bytes / (kMostShrinkage * max_token_bytes());
  }

 private:
  friend class StreamDecoder;
  explicit Tokenizer(tokenization::Parts parts);

  std::shared_ptr<const tokenization::Parts> parts_;
};

// Decodes one token at a time. From kNewText, all that it appends, joined, equals Tokenizer::decode.
class StreamDecoder {
 public:
  // SentencePiece puts a space before a text's first word, which decoding takes off again.
  enum class Start {
    kNewText,       // a chat reply: that space is dropped
    kContinuation,  // more of a raw prompt: it is kept
  };

  // Shares the tokenizer's tables, so it may outlive `tokenizer`.
  StreamDecoder(const Tokenizer& tokenizer, bool keep_special, Start start = Start::kNewText);

  // Appends whole characters, and holds back only an incomplete one at the end. Allocates nothing when
  // `out` has room for max_token_bytes() more.
  void push(TokenId id, std::string& out);
  // Appends U+FFFD if a character was cut.
  void finish(std::string& out);

 private:
  std::shared_ptr<const tokenization::Parts> parts_;
  bool keep_special_;
  bool at_start_;
  std::string held_;  // at most 4 bytes, so never on the heap
};

}  // namespace triga
