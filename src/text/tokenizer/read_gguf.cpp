// The tokenizer.ggml.* keys of a GGUF file.
#include <algorithm>
#include <cmath>
#include <functional>

#include "formats/gguf.h"
#include "text/tokenizer/gguf_presets.h"
#include "text/tokenizer/readers.h"

namespace triga::tokenization {
namespace {

enum TokenType : int64_t { kUndefined, kNormal, kUnknown, kControl, kUserDefined, kUnused, kByte };

// A file has room for few EOS ids, and converters often put only the end of a document there.
constexpr std::string_view kEndOfTurnTokens[] = {
    "<|im_end|>",           "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>",
    "<|eom_id|>",           "<|eot|>",       "<|eom|>",         "<|end|>",
    "<end_of_turn>",        "<eos>",         "<turn|>",         "<|EOT|>",
    "<｜end▁of▁sentence｜>"};

struct IdKey {
  const char* key;
  std::optional<int64_t> value;
};

// All that the file says. Its views live as long as the file.
struct Metadata {
  explicit Metadata(const GgufFile& gguf) : file(gguf) {}

  IdKey id(const char* key) const { return {key, file.integer(key)}; }

  const GgufFile& file;
  std::optional<std::string_view> architecture = file.string("general.architecture");
  std::optional<std::string_view> model = file.string("tokenizer.ggml.model");
  std::optional<std::string_view> pre = file.string("tokenizer.ggml.pre");
  bool is_gemma3 = architecture == "gemma3";
  // What a Gemma 3 folder becomes if it lacks tokenizer.model. The name is that of a model with the same
  // vocabulary.
  bool is_gemma_as_gpt2 = model == "gpt2" && pre == "granite-embed-multi-311m";
  std::optional<std::vector<std::string_view>> tokens = file.strings("tokenizer.ggml.tokens");
  std::optional<std::vector<std::string_view>> merges = file.strings("tokenizer.ggml.merges");
  std::optional<std::vector<int64_t>> types = file.integers("tokenizer.ggml.token_type");
  std::optional<std::vector<float>> scores =
      model == "llama" ? file.numbers("tokenizer.ggml.scores") : std::nullopt;
  IdKey bos = id("tokenizer.ggml.bos_token_id");
  IdKey eos = id("tokenizer.ggml.eos_token_id");
  IdKey eot = id("tokenizer.ggml.eot_token_id");
  IdKey eom = id("tokenizer.ggml.eom_token_id");
  IdKey unknown = id("tokenizer.ggml.unknown_token_id");
  std::optional<bool> add_bos = file.boolean("tokenizer.ggml.add_bos_token");
  std::optional<bool> add_eos = file.boolean("tokenizer.ggml.add_eos_token");
  std::optional<bool> add_space_prefix = file.boolean("tokenizer.ggml.add_space_prefix");
  std::optional<std::string_view> prepend_scheme = file.string("tokenizer.ggml.metaspace.prepend_scheme");
  std::optional<bool> nfc = file.boolean("tokenizer.ggml.normalizer.nfc");
  std::string_view chat_template = file.string("tokenizer.chat_template").value_or("");

  int64_t type(size_t token) const {
    // Some converters write Gemma 3's turn markers as ordinary tokens, which no prompt could then make.
    const std::string_view text = (*tokens)[token];
    if (is_gemma3 && (text == "<start_of_turn>" || text == "<end_of_turn>")) return kControl;
    return types ? (*types)[token] : kNormal;
  }
};

template <class Value>
const Value& required(const std::optional<Value>& value, std::string_view key) {
  if (!value) fail(ErrorKind::kInvalidFile, "{} is missing", key);
  return *value;
}

void check_one_for_each_token(const Metadata& metadata, size_t count, std::string_view key) {
  if (count != metadata.tokens->size()) {
    fail(ErrorKind::kInvalidFile, "{} has {} entries for {} tokens", key, count, metadata.tokens->size());
  }
}

TokenId checked_id(const IdKey& id, const Vocabulary& vocabulary) {
  if (vocabulary.kind(required(id.value, id.key)) == TokenKind::kAbsent) {
    fail(ErrorKind::kInvalidFile, "{} is {}, and no token has that id", id.key, *id.value);
  }
  return static_cast<TokenId>(*id.value);
}

TokenKind kind_of(int64_t type, size_t id) {
  switch (type) {
    case kUndefined:
    case kNormal:
    case kByte: return TokenKind::kOrdinary;
    case kUnknown:
    case kControl: return TokenKind::kSpecial;
    case kUserDefined: return TokenKind::kAdded;
    case kUnused: return TokenKind::kAbsent;
    default: fail(ErrorKind::kInvalidFile, "token {} has the unknown type {}", id, type);
  }
}

std::string with_space_marks(std::string_view text) {
  std::string marked;
  for (const char& c : text) marked += c == ' ' ? kSpaceMark : std::string_view(&c, 1);
  return marked;
}

Vocabulary read_gguf_vocabulary(const Metadata& metadata) {
  const std::vector<std::string_view>& tokens = required(metadata.tokens, "tokenizer.ggml.tokens");
  if (metadata.types) check_one_for_each_token(metadata, metadata.types->size(), "tokenizer.ggml.token_type");
  Vocabulary vocabulary(tokens.size());
  for (size_t id = 0; id < tokens.size(); ++id) {
    const TokenKind kind = kind_of(metadata.type(id), id);
    if (kind == TokenKind::kAbsent || tokens[id].empty()) continue;
    if (kind == TokenKind::kAdded && metadata.is_gemma_as_gpt2) {
      vocabulary.add(id, with_space_marks(tokens[id]), kind);  // as the merges still spell it
    } else {
      vocabulary.add(id, tokens[id], kind);
    }
  }
  vocabulary.build_index();
  return vocabulary;
}

ListedMerges read_gguf_merges(const Metadata& metadata, const Vocabulary& vocabulary) {
  const std::vector<std::string_view>& pairs = required(metadata.merges, "tokenizer.ggml.merges");
  auto next = pairs.begin();
  return {vocabulary, pairs.size(), [&] { return parse_piece_pair(*next++); }};
}

ScoredMerges read_scores(const Metadata& metadata) {
  const std::vector<float>& scores = required(metadata.scores, "tokenizer.ggml.scores");
  check_one_for_each_token(metadata, scores.size(), "tokenizer.ggml.scores");
  // A file made from tokenizer.json has one dummy score throughout. Training gives ids in the order of
  // merging.
  const bool has_scores = std::ranges::adjacent_find(scores, std::not_equal_to()) != scores.end();
  ScoredMerges merges(scores.size());
  for (TokenId id = 0; id < std::ssize(scores); ++id) {
    if (std::isnan(scores[id])) fail(ErrorKind::kInvalidFile, "the score of token {} is not a number", id);
    if (metadata.type(id) == kByte || kind_of(metadata.type(id), id) == TokenKind::kSpecial) continue;
    merges.allow(id, has_scores ? scores[id] : -static_cast<float>(id));
  }
  return merges;
}

void set_up_byte_level(Metadata& metadata, Parts& parts) {
  if (!metadata.pre) {
    fail(ErrorKind::kUnsupported,
         "tokenizer.ggml.pre is missing, so there is no telling how to split text. Convert the model again.");
  }
  const GgufPreset& preset = find_gguf_preset(*metadata.pre);
  if (metadata.nfc.value_or(preset.nfc)) parts.normalizer.add(Normalizer::kNfc);
  for (const std::string_view split : preset.splits) {
    if (!split.empty()) parts.pre_tokenizer.add(PreTokenizer::Split{Pattern::from_regex(split)});
  }
  parts.pre_tokenizer.add(PreTokenizer::MapBytes{});
  parts.model.merges = read_gguf_merges(metadata, parts.model.vocabulary);
  // SmolLM3 has Llama 3's tokenizer, under the name of a copy that lacks this setting.
  parts.model.ignore_merges =
      preset.ignore_merges || (metadata.architecture == "smollm3" && metadata.pre == "smaug-bpe");
  parts.decoder.byte_level = true;
  metadata.add_bos = metadata.add_bos.value_or(preset.adds_bos);
}

// Mistral's templates write the space after each control token themselves, and their tokenizer.json adds
// none. The earliest vocabularies have no token for [INST], so there only the template tells.
bool is_mistral(const Metadata& metadata, const Vocabulary& vocabulary) {
  return vocabulary.kind(vocabulary.find("[INST]")) == TokenKind::kSpecial ||
         metadata.chat_template.find("' [INST] '") != std::string_view::npos;
}

void set_up_sentencepiece(Metadata& metadata, Parts& parts) {
  const bool has_scores = metadata.model == "llama";
  if (has_scores) {
    metadata.unknown.value = metadata.unknown.value.value_or(0);
    metadata.bos.value = metadata.bos.value.value_or(1);
    metadata.eos.value = metadata.eos.value.value_or(2);
  }
  metadata.add_bos = metadata.add_bos.value_or(true);
  if (has_scores && metadata.add_space_prefix != false && is_mistral(metadata, parts.model.vocabulary)) {
    metadata.prepend_scheme = metadata.prepend_scheme.value_or("first");
  }

  const std::string mark(kSpaceMark);
  const std::optional<PrependScheme> scheme = parse_prepend_scheme(metadata.prepend_scheme.value_or("never"));
  if (!scheme) {
    fail(ErrorKind::kUnsupported, "the prepend scheme {} is not supported", quote(*metadata.prepend_scheme));
  }
  // SentencePiece's own prefix, unlike Metaspace's, goes even before a space.
  const bool always_prefix = !metadata.prepend_scheme && metadata.add_space_prefix.value_or(has_scores);
  if (metadata.nfc == true) parts.normalizer.add(Normalizer::kNfc);
  if (always_prefix) parts.normalizer.add(Normalizer::Prepend{mark});
  parts.pre_tokenizer.add(PreTokenizer::MarkSpaces{mark, *scheme});

  BpeModel& model = parts.model;
  model.merges =
      has_scores ? Merges(read_scores(metadata)) : Merges(read_gguf_merges(metadata, model.vocabulary));
  model.byte_tokens = find_byte_tokens(model.vocabulary);
  if (metadata.unknown.value) model.unknown = checked_id(metadata.unknown, model.vocabulary);
  model.fuse_unknown = true;

  const bool trims = always_prefix || scheme != PrependScheme::kNever;
  parts.decoder = {.byte_fallback = true,
                   .space_mark = mark,
                   .trim = trims ? Decoder::Trim::kOneSpace : Decoder::Trim::kNothing};
}

void read_gguf_end_of_sequence(const Metadata& metadata, Parts& parts) {
  Vocabulary& vocabulary = parts.model.vocabulary;
  for (const IdKey& id : {metadata.eos, metadata.eot, metadata.eom}) {
    if (!id.value) continue;
    // A converter may have taken a fine-tune's new EOS token for padding. It still ends an answer.
    const bool is_listed = *id.value >= 0 && *id.value < std::ssize(*metadata.tokens);
    parts.end_of_sequence.push_back(is_listed ? static_cast<TokenId>(*id.value) : checked_id(id, vocabulary));
  }
  // Where there is <|return|>, as in gpt-oss, <|end|> closes only one message of a turn.
  const bool end_closes_turn = vocabulary.find("<|return|>") == kNoToken;
  for (const std::string_view text : kEndOfTurnTokens) {
    const TokenId id = vocabulary.find(text);
    if (id == kNoToken || vocabulary.kind(id) == TokenKind::kOrdinary) continue;
    if (text != "<|end|>" || end_closes_turn) parts.end_of_sequence.push_back(id);
  }
  // Some converters mark these as user-defined, which would let a chat message end its own turn.
  for (const TokenId id : parts.end_of_sequence) {
    if (vocabulary.kind(id) == TokenKind::kAdded) vocabulary.set_kind(id, TokenKind::kSpecial);
  }
}

AddedTokens read_gguf_added_tokens(const Metadata& metadata, const Vocabulary& vocabulary) {
  // GGUF has no key for rstrip, which Phi-3 sets on all but three of its added tokens.
  const bool is_phi3 = metadata.architecture == "phi3" && metadata.model == "llama";
  std::vector<AddedToken> tokens;
  for (TokenId id = 0; id < std::ssize(vocabulary); ++id) {
    const TokenKind kind = vocabulary.kind(id);
    if (kind != TokenKind::kAdded && kind != TokenKind::kSpecial) continue;
    const std::string_view text = vocabulary.piece(id);
    tokens.push_back({.text = std::string(text),
                      .id = id,
                      .special = kind == TokenKind::kSpecial,
                      .rstrip = is_phi3 && text != "<unk>" && text != "<s>" && text != "<|endoftext|>"});
  }
  return AddedTokens(std::move(tokens));
}

Parts read_gguf_parts(Metadata& metadata) {
  const std::string_view model = required(metadata.model, "tokenizer.ggml.model");
  if (model != "gpt2" && model != "llama" && model != "gemma4") {
    fail(ErrorKind::kUnsupported,
         "the tokenizer {} (tokenizer.ggml.model) is not supported. Triga runs gpt2, llama and gemma4.",
         quote(model));
  }
  Parts parts;
  parts.model.vocabulary = read_gguf_vocabulary(metadata);
  if (model == "gpt2" && !metadata.is_gemma_as_gpt2) {
    set_up_byte_level(metadata, parts);
  } else {
    set_up_sentencepiece(metadata, parts);
  }
  read_gguf_end_of_sequence(metadata, parts);
  const Vocabulary& vocabulary = parts.model.vocabulary;
  parts.raw_tokens = read_gguf_added_tokens(metadata, vocabulary);
  if (metadata.add_bos == true) parts.prefix = {checked_id(metadata.bos, vocabulary)};
  if (metadata.add_eos == true) parts.suffix = {checked_id(metadata.eos, vocabulary)};
  return parts;
}

void refuse_other_normalizers(const GgufFile& file) {
  const auto refuse = [&](std::string_view key) {
    fail(ErrorKind::kUnsupported, "{}: the normaliser that {} asks for is not supported", file.name(),
         quote(key));
  };
  for (const std::string_view key : file.keys()) {
    if (key == "tokenizer.ggml.precompiled_charsmap") refuse(key);
    const bool is_switch = key == "tokenizer.ggml.remove_extra_whitespaces" ||
                           (key.starts_with("tokenizer.ggml.normalizer.") && !key.ends_with(".nfc"));
    if (is_switch && file.boolean(key) == true) refuse(key);
  }
}

}  // namespace

Parts read_gguf(const GgufFile& file) {
  Metadata metadata(file);
  Parts parts = naming_errors(file.name(), [&] { return read_gguf_parts(metadata); });
  refuse_other_normalizers(file);
  return parts;
}

}  // namespace triga::tokenization
