#include "text/tokenizer/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/utf8.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga {
namespace {

using namespace tokenization;

std::string_view slice(std::string_view text, ByteRange range) {
  return text.substr(range.begin, range.end - range.begin);
}

void check_input(std::string_view text, std::span<const ByteRange> literal) {
  if (text.size() > kMaxTextBytes) {
    fail(ErrorKind::kLimitExceeded, "the text has {} bytes, more than the limit of {}", text.size(),
         kMaxTextBytes);
  }
  if (const auto at = find_invalid_utf8(text)) {
    fail(ErrorKind::kInvalidArgument, "the text is not valid UTF-8 at byte {}: {}", *at,
         quote(text.substr(*at, 16)));
  }
  size_t previous_end = 0;
  for (const ByteRange range : literal) {
    if (range.begin < previous_end || range.end < range.begin || range.end > text.size()) {
      fail(ErrorKind::kInvalidArgument,
           "the literal range [{}, {}) is out of order, or past the text's {} bytes", range.begin, range.end,
           text.size());
    }
    previous_end = range.end;
  }
}

// One text's way through the parts. Appends to `ids`.
class Encoder {
 public:
  Encoder(const Parts& parts, std::vector<TokenId>& ids) : parts_(parts), ids_(ids), bpe_(parts.model) {}

  void encode(std::string_view text, std::span<const ByteRange> literal) {
    for (const auto& [range, id] : parts_.raw_tokens.split(text, literal)) {
      if (id != kNoToken) {
        ids_.push_back(id);
      } else {
        encode_segment({std::string(slice(text, range)), clip(literal, range), range.begin == 0});
      }
    }
    if (bpe_.dropped() > 0) {
      log_warning("the tokenizer has no token for {} of the text's bytes or characters, and leaves them out",
                  bpe_.dropped());
    }
  }

 private:
  void encode_segment(Segment segment) {
    parts_.normalizer.apply(segment, matcher_);
    for (const auto& [range, id] : parts_.normalized_tokens.split(segment.text, segment.literal)) {
      if (id != kNoToken) {
        ids_.push_back(id);
        continue;
      }
      const bool starts_input = segment.starts_input && range.begin == 0;
      const Words words = parts_.pre_tokenizer.apply(slice(segment.text, range), starts_input, matcher_);
      for (const ByteRange word : words.ranges) bpe_.encode(words[word], segment.literal.empty(), ids_);
    }
  }

  const Parts& parts_;
  std::vector<TokenId>& ids_;
  Matcher matcher_;
  WordEncoder bpe_;
};

}  // namespace

Tokenizer Tokenizer::from_folder(const std::filesystem::path& folder) {
  return Tokenizer(read_folder(folder));
}

Tokenizer Tokenizer::from_gguf(const GgufFile& file) { return Tokenizer(read_gguf(file)); }

Tokenizer Tokenizer::from_json(std::string_view text, std::string_view source) {
  return Tokenizer(read_json(text, source));
}

Tokenizer::Tokenizer(Parts parts) {
  std::vector<TokenId>& ends = parts.end_of_sequence;
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  parts.max_token_bytes = parts.decoder.max_bytes(parts.model.vocabulary);
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

std::vector<TokenId> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  check_input(text, options.literal);
  std::vector<TokenId> ids;
  if (options.add_special_tokens) ids = parts_->prefix;
  Encoder(*parts_, ids).encode(text, clip(options.literal, {0, text.size()}));
  if (options.add_special_tokens) ids.insert(ids.end(), parts_->suffix.begin(), parts_->suffix.end());
  return ids;
}

std::string Tokenizer::decode(std::span<const TokenId> ids, bool keep_special) const {
  StreamDecoder stream(*this, keep_special);
  std::string text;
  for (const TokenId id : ids) stream.push(id, text);
  stream.finish(text);
  return text;
}

std::string Tokenizer::token_bytes(TokenId id) const {
  const Vocabulary& vocabulary = parts_->model.vocabulary;
  return parts_->decoder.bytes(vocabulary.piece(id), vocabulary.kind(id));
}

bool Tokenizer::is_special(TokenId id) const {
  return parts_->model.vocabulary.kind(id) == TokenKind::kSpecial;
}

std::optional<TokenId> Tokenizer::find_added_token(std::string_view text) const {
  for (const AddedTokens* tokens : {&parts_->raw_tokens, &parts_->normalized_tokens}) {
    if (const TokenId id = tokens->find(text); id != kNoToken) return id;
  }
  return std::nullopt;
}

size_t Tokenizer::size() const { return parts_->model.vocabulary.size(); }
const std::vector<TokenId>& Tokenizer::end_of_sequence_ids() const { return parts_->end_of_sequence; }
size_t Tokenizer::max_token_bytes() const { return parts_->max_token_bytes; }

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, bool keep_special, Start start)
    : parts_(tokenizer.parts_), keep_special_(keep_special), at_start_(start == Start::kNewText) {}

void StreamDecoder::push(TokenId id, std::string& out) {
  const Vocabulary& vocabulary = parts_->model.vocabulary;
  const TokenKind kind = vocabulary.kind(id);
  if (kind == TokenKind::kAbsent || (kind == TokenKind::kSpecial && !keep_special_)) return;
  parts_->decoder.append(vocabulary.piece(id), kind, std::exchange(at_start_, false), held_, out);
}

void StreamDecoder::finish(std::string& out) { Decoder::finish(held_, out); }

}  // namespace triga
