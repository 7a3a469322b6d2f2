#include "text/tokenizer/json_steps.h"

#include <functional>

#include "base/utf8.h"
#include "text/tokenizer/json_node.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {
namespace {

using Behavior = PreTokenizer::Split::Behavior;
using VisitStep = std::function<void(const JsonNode& step, std::string_view type)>;

// Flattens Sequences, whose steps stand under `list_key`. They nest no deeper than kMaxFileDepth.
void for_each_step(const JsonNode& node, std::string_view list_key, const VisitStep& visit) {
  const std::string_view type = node.at("type").string();
  if (type != "Sequence") return visit(node, type);
  node.at(list_key).for_each_item([&](const JsonNode& step) { for_each_step(step, list_key, visit); });
}

Pattern read_pattern(const JsonNode& step) {
  const JsonNode pattern = step.at("pattern");
  if (const auto text = pattern.find("String")) return Pattern::from_text(text->string());
  return Pattern::from_regex(pattern.at("Regex").string());
}

Behavior read_behavior(const JsonNode& node) {
  const std::string_view name = node.string();
  if (name == "Isolated") return Behavior::kIsolated;
  if (name == "Removed") return Behavior::kRemoved;
  if (name == "MergedWithPrevious") return Behavior::kMergedWithPrevious;
  if (name == "MergedWithNext") return Behavior::kMergedWithNext;
  if (name == "Contiguous") return Behavior::kContiguous;
  node.refuse("Isolated, Removed, MergedWithPrevious, MergedWithNext and Contiguous");
}

PreTokenizer::MarkSpaces read_metaspace(const JsonNode& step) {
  const JsonNode replacement = step.at("replacement");
  const std::string mark(replacement.string());
  if (mark.empty() || decode_utf8(mark).size != mark.size()) replacement.fail_expecting("one character");

  if (!step.flag("add_prefix_space", true)) return {mark, PrependScheme::kNever};  // the older spelling
  const std::optional<JsonNode> scheme = step.find("prepend_scheme");
  if (!scheme) return {mark, PrependScheme::kAlways};
  if (const auto known = parse_prepend_scheme(scheme->string())) return {mark, *known};
  scheme->refuse("always, first and never");
}

void add_pre_tokenizer_step(const JsonNode& step, std::string_view type, PreTokenizer& out) {
  using Split = PreTokenizer::Split;
  if (type == "Split") {
    out.add(Split{read_pattern(step), read_behavior(step.at("behavior")), step.flag("invert", false)});
  } else if (type == "ByteLevel") {
    if (step.flag("add_prefix_space", true)) out.add(PreTokenizer::MarkSpaces{" ", PrependScheme::kAlways});
    if (step.flag("use_regex", true)) out.add(Split{Pattern::from_regex(kGpt2Words)});
    out.add(PreTokenizer::MapBytes{});
  } else if (type == "Metaspace") {
    const PreTokenizer::MarkSpaces marking = read_metaspace(step);
    out.add(marking);
    if (step.flag("split", true)) out.add(Split{Pattern::from_text(marking.mark), Behavior::kMergedWithNext});
  } else if (type == "Digits") {
    out.add(Split{Pattern::from_regex(step.flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)")});
  } else if (type == "Punctuation") {
    const std::optional<JsonNode> behavior = step.find("behavior");
    out.add(Split{Pattern::from_regex(R"([\p{P}$+<=>^`|~])"),
                  behavior ? read_behavior(*behavior) : Behavior::kIsolated});
  } else {
    step.at("type").refuse("ByteLevel, Digits, Metaspace, Punctuation, Split and Sequence");
  }
}

// A decoder can be run one token at a time only if its steps come in this order, each at most once.
enum class DecoderStage { kStart, kSpaces, kBytes, kFuse, kStrip };

DecoderStage add_decoder_step(const JsonNode& step, std::string_view type, DecoderStage stage, Decoder& out) {
  if (type == "ByteLevel" && stage == DecoderStage::kStart) {
    out.byte_level = true;
    return DecoderStage::kFuse;
  }
  if (type == "Metaspace" && stage < DecoderStage::kSpaces) {
    const PreTokenizer::MarkSpaces marking = read_metaspace(step);
    out.space_mark = marking.mark;
    if (marking.scheme != PrependScheme::kNever) out.trim = Decoder::Trim::kSpaceMarks;
    return DecoderStage::kSpaces;
  }
  if (type == "Replace" && stage < DecoderStage::kSpaces && step.at("content").string() == " ") {
    const std::optional<JsonNode> mark = step.at("pattern").find("String");
    if (mark && !mark->string().empty()) {
      out.space_mark = mark->string();
      return DecoderStage::kSpaces;
    }
  }
  if (type == "ByteFallback" && stage < DecoderStage::kBytes) {
    out.byte_fallback = true;
    return DecoderStage::kBytes;
  }
  if (type == "Fuse" && stage <= DecoderStage::kFuse) return DecoderStage::kFuse;
  if (type == "Strip" && stage == DecoderStage::kFuse && out.trim == Decoder::Trim::kNothing &&
      step.at("content").string() == " " && step.at("start").integer() == 1 &&
      step.at("stop").integer() == 0) {
    out.trim = Decoder::Trim::kOneSpace;
    return DecoderStage::kStrip;
  }
  fail(ErrorKind::kUnsupported,
       "{} is {}, which is not supported in that form or place. Triga runs ByteLevel; or, in this order, "
       "Metaspace or a Replace by a space, ByteFallback, Fuse, and a Strip of one leading space.",
       step.path(), quote(type));
}

void read_template(const JsonNode& step, Parts& parts) {
  const auto check_count = [&](size_t tokens) {
    if (tokens <= kMaxFramingTokens) return;
    fail(ErrorKind::kLimitExceeded, "{} has more than the limit of {} tokens", step.path(),
         kMaxFramingTokens);
  };
  const JsonNode single = step.at("single");
  check_count(single.array().size());
  size_t texts = 0;
  single.for_each_item([&](const JsonNode& item) {
    const std::optional<JsonNode> special = item.find("SpecialToken");
    if (!special) {
      if (++texts > 1 || item.at("Sequence").at("id").string() != "A") item.fail_expecting("a special token");
      return;
    }
    step.at("special_tokens").at(special->at("id").string()).at("ids").for_each_item([&](const JsonNode& id) {
      if (parts.model.vocabulary.kind(id.integer()) == TokenKind::kAbsent) id.fail_expecting("a token's id");
      (texts == 0 ? parts.prefix : parts.suffix).push_back(static_cast<TokenId>(id.integer()));
      check_count(parts.prefix.size() + parts.suffix.size());
    });
  });
  if (texts == 0) single.fail_expecting("a list that has the sequence A");
}

}  // namespace

Normalizer read_normalizer(const JsonNode& section) {
  Normalizer normalizer;
  for_each_step(section, "normalizers", [&](const JsonNode& step, std::string_view type) {
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      normalizer.add(
          Normalizer::UnicodeForm{.composed = type.ends_with('C'), .compatibility = type[2] == 'K'});
    } else if (type == "Prepend") {
      normalizer.add(Normalizer::Prepend{std::string(step.at("prepend").string())});
    } else if (type == "Replace") {
      const std::string_view content = step.at("content").string();
      normalizer.add(Normalizer::Replace{read_pattern(step), std::string(content)});
    } else {
      step.at("type").refuse("NFC, NFD, NFKC, NFKD, Prepend, Replace and Sequence");
    }
  });
  return normalizer;
}

PreTokenizer read_pre_tokenizer(const JsonNode& section) {
  PreTokenizer pre_tokenizer;
  for_each_step(section, "pretokenizers", [&](const JsonNode& step, std::string_view type) {
    add_pre_tokenizer_step(step, type, pre_tokenizer);
  });
  return pre_tokenizer;
}

Decoder read_decoder(const JsonNode& section) {
  Decoder decoder;
  DecoderStage stage = DecoderStage::kStart;
  for_each_step(section, "decoders", [&](const JsonNode& step, std::string_view type) {
    stage = add_decoder_step(step, type, stage, decoder);
  });
  return decoder;
}

void read_post_processor(const JsonNode& section, Parts& parts) {
  bool has_template = false;
  for_each_step(section, "processors", [&](const JsonNode& step, std::string_view type) {
    if (type == "ByteLevel") return;  // it changes only offsets
    if (type != "TemplateProcessing" || std::exchange(has_template, true)) {
      step.at("type").refuse("ByteLevel, one TemplateProcessing, and Sequence");
    }
    read_template(step, parts);
  });
}

}  // namespace triga::tokenization
