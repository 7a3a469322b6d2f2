// tokenizer.json: the document, its model and its added tokens.
#include <span>
#include <unordered_set>

#include "base/log.h"
#include "base/utf8.h"
#include "formats/file_kind.h"
#include "platform/mapped_file.h"
#include "text/tokenizer/json_node.h"
#include "text/tokenizer/json_steps.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {
namespace {

// The parser reads a little past the end of its text, so that needs spare capacity.
std::string padded_copy(std::string_view text, std::string_view source) {
  if (text.size() > kMaxFileBytes) {
    fail(ErrorKind::kLimitExceeded, "{} has {} bytes, more than the limit of {}", source, text.size(),
         kMaxFileBytes);
  }
  refuse_placeholder(source, std::as_bytes(std::span(text)));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorKind::kInvalidFile, "{} is in UTF-16. Save it as UTF-8.", source);
  }
  std::string copy;
  copy.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  copy += without_bom(text);
  return copy;
}

void parse(const std::string& text, std::string_view source, simdjson::dom::document& document) {
  simdjson::dom::parser parser;
  simdjson::error_code error = parser.allocate(text.size(), kMaxFileDepth);
  if (error == simdjson::SUCCESS) error = parser.parse_into_document(document, text).error();
  switch (error) {
    case simdjson::SUCCESS: return;
    case simdjson::EMPTY: fail(ErrorKind::kInvalidFile, "{} is empty, not JSON", source);
    case simdjson::MEMALLOC: fail(ErrorKind::kOutOfMemory, "there is not enough memory to read {}", source);
    case simdjson::DEPTH_ERROR:
      fail(ErrorKind::kLimitExceeded, "{} nests deeper than the limit of {} levels", source, kMaxFileDepth);
    default:
      fail(ErrorKind::kInvalidFile, "{} is not valid JSON, and may be cut off ({} bytes): {}", source,
           text.size(), simdjson::error_message(error));
  }
}

void refuse_other_models(const JsonNode& model) {
  // The earliest files have no type, and only BPE has merges.
  if (model.find("type") || !model.find("merges")) {
    if (const JsonNode type = model.at("type"); type.string() != "BPE") type.refuse("BPE");
  }
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (const auto affix = model.find(key); affix && !affix->string().empty())
      affix->refuse("BPE without it");
  }
  if (const auto dropout = model.find("dropout"); dropout && dropout->number() != 0) {
    fail(ErrorKind::kUnsupported, "{} is {}, which makes the ids random. Set it to null.", dropout->path(),
         dropout->number());
  }
}

// This and read_pair build a JsonNode only to report an error, as they meet each of 100,000s of entries.
Vocabulary read_vocabulary(const JsonNode& node) {
  Vocabulary vocabulary(node.object().size());
  for (const auto [piece, value] : node.object()) {
    int64_t id = 0;
    if (value.get(id) != simdjson::SUCCESS) {
      JsonNode(value, fmt::format("the id of the token {}", quote(piece))).fail_expecting("an integer");
    }
    vocabulary.add(id, piece, TokenKind::kOrdinary);
  }
  vocabulary.build_index();
  return vocabulary;
}

PiecePair read_pair(simdjson::dom::element merge) {
  if (std::string_view text; merge.get(text) == simdjson::SUCCESS) return parse_piece_pair(text);
  simdjson::dom::array list;
  PiecePair pair;
  if (merge.get(list) != simdjson::SUCCESS || list.size() != 2 ||
      list.at(0).get(pair.left) != simdjson::SUCCESS || list.at(1).get(pair.right) != simdjson::SUCCESS) {
    JsonNode(merge, "a merge").fail_expecting("a string or a pair of strings");
  }
  return pair;
}

ListedMerges read_merges(const JsonNode& node, const Vocabulary& vocabulary) {
  const simdjson::dom::array list = node.array();
  auto next = list.begin();
  std::string_view first;  // may be the heading of the merges.txt that the list was made from
  const bool has_heading = list.at(0).get(first) == simdjson::SUCCESS && first.starts_with("#version");
  if (has_heading) ++next;
  return {vocabulary, list.size() - (has_heading ? 1 : 0), [&] { return read_pair(*next++); }};
}

BpeModel read_model(const JsonNode& node) {
  refuse_other_models(node);
  BpeModel model;
  model.vocabulary = read_vocabulary(node.at("vocab"));
  model.merges = read_merges(node.at("merges"), model.vocabulary);
  model.ignore_merges = node.flag("ignore_merges", false);
  model.fuse_unknown = node.flag("fuse_unk", false);
  if (node.flag("byte_fallback", false)) model.byte_tokens = find_byte_tokens(model.vocabulary);
  if (const auto unknown = node.find("unk_token")) model.unknown = model.vocabulary.find(unknown->string());
  return model;
}

// As in `tokenizers`, an added token has its id in the model's vocabulary, or else the next after those in
// use, whatever id the file states. That is the id which the model was trained with.
void read_added_tokens(std::span<const JsonNode> lists, size_t model_tokens, std::string_view source,
                       Parts& parts) {
  size_t count = 0;
  for (const JsonNode& list : lists) count += list.array().size();
  if (count > kMaxTokens)
    fail(ErrorKind::kLimitExceeded, "it has {} added tokens, more than the limit of {}", count, kMaxTokens);
  Vocabulary& vocabulary = parts.model.vocabulary;
  std::unordered_set<std::string_view> seen;
  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
  Matcher matcher;
  auto next_id = static_cast<TokenId>(model_tokens);
  size_t renumbered = 0;

  const auto add = [&](const JsonNode& node) {
    const std::string_view content = node.at("content").string();
    if (content.empty() || !seen.insert(content).second) return;
    AddedToken token{.text = std::string(content),
                     .id = vocabulary.find(content),
                     .special = node.flag("special", false),
                     .single_word = node.flag("single_word", false),
                     .lstrip = node.flag("lstrip", false),
                     .rstrip = node.flag("rstrip", false)};
    const bool is_normalized = node.flag("normalized", !token.special);
    if (is_normalized) {
      Segment segment{.text = std::move(token.text)};
      parts.normalizer.apply(segment, matcher);
      token.text = std::move(segment.text);
    }
    if (token.id == kNoToken) {
      token.id = next_id;
      vocabulary.add(token.id, token.special ? content : token.text, TokenKind::kAdded);
    }
    if (token.special) vocabulary.set_kind(token.id, TokenKind::kSpecial);
    next_id = std::max(next_id, token.id + 1);
    renumbered += node.at("id").integer() != token.id;
    (is_normalized ? normalized : raw).push_back(std::move(token));
  };
  for (const JsonNode& list : lists) list.for_each_item(add);

  if (renumbered > 0) {
    log_warning("{}: {} added tokens state ids that do not follow the vocabulary's, and are renumbered",
                source, renumbered);
  }
  parts.raw_tokens = AddedTokens(std::move(raw));
  parts.normalized_tokens = AddedTokens(std::move(normalized));
}

Parts read_parts(const JsonNode& root, const JsonNode& more_tokens, std::string_view source) {
  Parts parts;
  const JsonNode model = root.at("model");
  parts.model = read_model(model);
  if (const auto section = root.find("normalizer")) parts.normalizer = read_normalizer(*section);
  if (const auto section = root.find("pre_tokenizer")) parts.pre_tokenizer = read_pre_tokenizer(*section);
  std::vector<JsonNode> added;
  if (const auto list = root.find("added_tokens")) added.push_back(*list);
  added.push_back(more_tokens);
  read_added_tokens(added, model.at("vocab").object().size(), source, parts);
  if (const auto section = root.find("post_processor")) read_post_processor(*section, parts);
  parts.decoder = read_decoder(root.at("decoder"));
  return parts;
}

Parts read_padded(std::string text, std::string_view source, std::string_view more_tokens) {
  simdjson::dom::document document;
  parse(std::exchange(text, {}), source, document);  // frees the text before the tables take their memory
  simdjson::dom::document more;
  parse(padded_copy(more_tokens, source), source, more);
  return naming_errors(source, [&] {
    return read_parts(JsonNode(document.root(), ""), JsonNode(more.root(), "added_tokens_decoder"), source);
  });
}

}  // namespace

Parts read_json_file(const std::filesystem::path& path, std::string_view more_tokens) {
  std::string text = padded_copy(as_text(map_file(path)->bytes()), path.string());
  return read_padded(std::move(text), path.string(), more_tokens);
}

Parts read_json(std::string_view text, std::string_view source) {
  return read_padded(padded_copy(text, source), source, "[]");
}

}  // namespace triga::tokenization
