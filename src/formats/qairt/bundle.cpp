#include "formats/qairt/bundle.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/checkpoint.h"
#include "formats/limits.h"
#include "formats/qairt/bundle_files.h"
#include "formats/qairt/bundle_rope.h"
#include "formats/qairt/bundle_vision.h"
#include "formats/qairt/embedding_table.h"
#include "formats/qairt/htp_settings.h"
#include "formats/qairt/shards.h"

namespace triga::qairt {
namespace {

void expect_genie_word(const JsonSection& section, std::string_view key, std::string_view only) {
  if (const std::string_view word = section.string(key).value_or(only); word != only) {
    fail(ErrorKind::kUnsupported, "{}: {} is {}; Triga runs only bundles with {}", section.file(),
         section.path_of(key), quote(word), quote(only));
  }
}

BundleFiles open_bundle_files(const std::filesystem::path& folder) {
  JsonSection metadata = JsonSection::open(bundle_file(folder, kMetadataFile));
  const JsonSection genie = JsonSection::open(bundle_file(folder, kGenieFile));
  if (!genie.has("dialog"))
    fail(ErrorKind::kUnsupported, "{} has no dialog, so this is not a model that generates text",
         genie.file());
  JsonSection dialog = genie.section("dialog");
  expect_genie_word(dialog, "type", "basic");  // the others decode speculatively, or with several models
  expect_genie_word(dialog.section("engine").section("backend"), "type", "QnnHtp");
  if (const std::string_view id = metadata.string("model_id").value_or(""); id.ends_with("_ssd")) {
    fail(ErrorKind::kUnsupported, "{}: {} is built for self-speculative decoding, which Triga does not run",
         metadata.file(), quote(id));
  }
  expect_genie_word(dialog.section("tokenizer"), "path", "tokenizer.json");
  bundle_file(folder, "tokenizer.json");
  return {folder, std::move(metadata), std::move(dialog)};
}

// A negative id stands for none.
std::vector<TokenId> read_token_ids(const JsonSection& context, std::string_view key, size_t vocabulary) {
  std::vector<TokenId> ids;
  for (const int64_t id : context.integers(key)) {
    if (std::cmp_greater_equal(id, vocabulary)) {
      fail(ErrorKind::kInvalidFile, "{}: {} has {}, but the logits in {} are for {} tokens", context.file(),
           context.path_of(key), id, kMetadataFile, vocabulary);
    }
    if (id < 0) continue;
    ids.push_back(static_cast<TokenId>(id));
    checked_size(context.file(), "the number of tokens in " + context.path_of(key), std::ssize(ids),
                 kMaxEosTokens);
  }
  return ids;
}

void read_bundle_tokens(const JsonSection& context, Bundle& bundle) {
  ModelConfig& config = bundle.config;
  // The logits may be padded beyond it.
  if (const size_t stated = context.size("n-vocab", kMaxVocabSize).value_or(0); stated > config.vocab_size) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, but the logits in {} are for {} tokens", context.file(),
         context.path_of("n-vocab"), stated, kMetadataFile, config.vocab_size);
  }
  for (const std::string_view key : {"eos-token", "eot-token"}) {
    for (const TokenId id : read_token_ids(context, key, config.vocab_size)) {
      if (std::ranges::count(config.eos_token_ids, id) == 0) config.eos_token_ids.push_back(id);
    }
  }
  std::vector<TokenId> pads = read_token_ids(context, "pad-token", config.vocab_size);
  if (pads.empty()) pads = config.eos_token_ids;
  bundle.pad_token = pads.empty() ? 0 : pads.front();
}

SamplingDefaults read_genie_sampler(const JsonSection& sampler) {
  return sampling_defaults(
      sampler.file(), {.temperature = sampler.boolean("greedy") == true ? 0 : sampler.number("temp"),
                       .top_k = sampler.number("top-k"),
                       .top_p = sampler.number("top-p"),
                       .repetition_penalty = sampler.section("token-penalty").number("repetition-penalty")});
}

}  // namespace

Bundle open_bundle(const std::filesystem::path& folder, bool with_vision) {
  const BundleFiles files = open_bundle_files(folder);
  const JsonSection model_files = files.metadata.section("model_files");
  const std::vector<std::string_view> keys = model_files.keys();
  checked_size(model_files.file(), "the number of entries in model_files", std::ssize(keys),
               kMaxBundleShards * kMaxGraphSizes);
  std::vector<std::string_view> text_keys;
  std::vector<std::string_view> encoder_keys;
  for (const std::string_view key : keys)
    (is_encoder_entry(model_files, key) ? encoder_keys : text_keys).push_back(key);
  const bool has_encoder =
      !encoder_keys.empty() || files.metadata.section("genie").boolean("supports_vision") == true;

  Bundle bundle{.folder = folder};
  const DecoderSizes sizes = read_text_shards(files, text_keys, has_encoder, bundle);
  ModelConfig& config = bundle.config;
  config.architecture = files.metadata.string("model_id").value_or("unknown");
  config.vocab_size = sizes.vocabulary;
  config.hidden_size = sizes.hidden;
  config.context_length = std::ranges::max(bundle.sizes, {}, &GraphSize::past).past() + 1;
  config.sampling = read_genie_sampler(files.dialog.section("sampler"));
  read_bundle_tokens(files.dialog.section("context"), bundle);
  bundle.rope = read_bundle_rope(files, sizes, config.context_length);
  bundle.precision = files.metadata.string("precision").value_or("");
  bundle.htp = read_htp_settings(files);
  if (find_role(bundle.shards.front().graphs.front().inputs, Role::kEmbeddings) != nullptr)
    bundle.embeddings = read_embedding_table(files, sizes);

  if (!has_encoder) return bundle;
  // An encoder that cannot be used stops only the requests that need it.
  try {
    if (!with_vision)
      fail(ErrorKind::kInvalidArgument, "mmproj is {}, so its encoder was not loaded", quote(kNoTower));
    read_bundle_vision(files, encoder_keys, bundle);
  } catch (const Error& error) {
    bundle.why_no_vision = error.what();
  }
  return bundle;
}

}  // namespace triga::qairt
