#include "hub/selection.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "base/gguf_names.h"
#include "base/json.h"
#include "base/log.h"
#include "base/spelling.h"
#include "hub/bundle_files.h"
#include "hub/model_name.h"

namespace triga::hub {
namespace {

constexpr std::array<std::string_view, 3> kDefaultTags = {"Q4_0", "Q4_K_M", "Q8_0"};
constexpr std::string_view kWeights = "model.safetensors";
constexpr std::string_view kShardIndex = "model.safetensors.index.json";
constexpr std::array<std::string_view, 2> kPolicyProcessors = {"policy_preprocessor.json",
                                                               "policy_postprocessor.json"};
constexpr std::array<std::string_view, 14> kSmallFiles = {
    "config.json",
    "generation_config.json",
    "quantize_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "processor_config.json",
    "preprocessor_config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
};

Files index_files(const Listing& listing) {
  Files files;
  for (const SourceFile& file : listing.files) {
    const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
    if (std::ranges::none_of(file.path, is_control)) files.emplace(file.path, &file);
  }
  return files;
}

// One model among a repository's GGUF files.
struct Offer {
  std::string_view path;  // of any of its parts
  std::string format;     // see gguf_format_tag
  std::string long_tag;   // its stem, spelt as a tag
  std::string tag;        // the format if no other offer has it, else the long tag
};

std::vector<Offer> find_offers(const Files& files) {
  std::vector<Offer> offers;
  std::set<std::string_view> stems;
  std::map<std::string, size_t> format_count;
  for (const auto& [path, file] : files) {
    // A model may be there both whole and split. Either will do.
    if (!is_gguf(path) || is_gguf_companion(path) || !stems.insert(gguf_stem(path)).second) continue;
    Offer& offer = offers.emplace_back(Offer{path, gguf_format_tag(path), std::string(gguf_stem(path))});
    std::ranges::replace_if(offer.long_tag, std::not_fn(is_tag_character), '_');
    ++format_count[offer.format];
  }
  for (Offer& offer : offers) {
    offer.tag = !offer.format.empty() && format_count[offer.format] == 1 ? offer.format : offer.long_tag;
  }
  return offers;
}

std::vector<Offer> match(const std::vector<Offer>& offers, std::string_view tag) {
  const std::string wanted = to_upper(tag);
  std::vector<Offer> matches;
  for (const Offer& offer : offers) {
    if (to_upper(offer.tag) == wanted) return {offer};
    if (offer.format == wanted || to_upper(offer.long_tag) == wanted) matches.push_back(offer);
  }
  return matches;
}

std::vector<Offer> match_default(const std::vector<Offer>& offers) {
  for (const std::string_view tag : kDefaultTags) {
    if (auto matches = match(offers, tag); !matches.empty()) return matches;
  }
  return offers;
}

std::string list_tags(const std::vector<Offer>& offers) {
  std::string list;
  for (const Offer& offer : offers) list += (list.empty() ? "" : ", ") + offer.tag;
  return list;
}

Selection select_gguf(const Listing& listing, const Files& files, const std::vector<Offer>& offers,
                      std::string_view tag) {
  const std::vector<Offer> defaults = match_default(offers);
  const std::vector<Offer> matches = tag.empty() ? defaults : match(offers, tag);
  if (matches.empty()) {
    fail(ErrorKind::kNotFound, "{} has no tag {}. It offers: {}", listing.name, tag, list_tags(offers));
  }
  if (matches.size() > 1) {
    fail(ErrorKind::kInvalidArgument, "{} has several models to choose from. Name one by its tag: {}",
         listing.name, list_tags(matches));
  }
  const Offer& offer = matches.front();
  Selection selection{.tag = offer.tag, .is_default = defaults.size() == 1 && defaults[0].path == offer.path};
  for (const std::string& part : parts_of_gguf(offer.path)) {
    const auto found = files.find(part);
    if (found == files.end()) {
      fail(ErrorKind::kNotFound, "{} lacks {}, a part of a split GGUF", listing.name, part);
    }
    selection.files.push_back(*found->second);
  }
  selection.gguf = selection.files.front().path;

  std::vector<std::string> paths;
  for (const auto& [path, file] : files) paths.emplace_back(path);
  if (const auto mmproj = select_mmproj(selection.gguf, paths, !listing.commit.empty()))
    selection.files.push_back(*files.at(*mmproj));
  return selection;
}

std::vector<std::string_view> top_safetensors(const Files& files) {
  std::vector<std::string_view> paths;
  for (const auto& [path, file] : files) {
    const bool is_statistics =
        path.starts_with("policy_preprocessor_") || path.starts_with("policy_postprocessor_");
    if (is_in_top_folder(path) && path.ends_with(".safetensors") && !is_statistics) paths.push_back(path);
  }
  return paths;
}

// The index, and the shards that it names.
std::set<std::string_view> find_shards(Source& source, const Files& files) {
  const std::string name = fmt::format("{} of {}", kShardIndex, source.listing().name);
  const Json index = parse_json(source.read(*files.at(kShardIndex), kMaxJsonBytes), name);
  const Json* weight_map = find_member(index, "weight_map");
  if (weight_map == nullptr || !weight_map->is_object() || weight_map->empty()) {
    fail(ErrorKind::kInvalidFile, "{} has no weight_map", name);
  }
  std::set<std::string_view> paths = {kShardIndex};
  for (const Json& shard : *weight_map) {
    const std::string path = shard.is_string() ? shard.get<std::string>() : dump_json(shard);
    const auto found = files.find(path);
    if (found == files.end()) {
      fail(ErrorKind::kNotFound, "{} names the shard {}, which is not there", name, quote(path));
    }
    paths.insert(found->first);
  }
  return paths;
}

std::set<std::string_view> find_weights(Source& source, const Files& files) {
  if (files.contains(kWeights)) return {kWeights};
  if (files.contains(kShardIndex)) return find_shards(source, files);
  const std::vector<std::string_view> others = top_safetensors(files);
  for (const std::string_view path : others) {
    if (path.find("-of-0") == std::string_view::npos) continue;
    fail(ErrorKind::kNotFound, "{} has the shard {}, but no {}", source.listing().name, path, kShardIndex);
  }
  return {others.begin(), others.end()};
}

// A robot policy's processors, the statistics that they name, and the small files of any subfolder that they
// or its config name, such as the tokenizer's. What is named but absent is for the policy's reader to report.
std::set<std::string_view> find_policy_files(Source& source, const Files& files) {
  std::set<std::string_view> paths;
  const auto add = [&](std::string_view path) {
    if (const auto found = files.find(path); found != files.end()) paths.insert(found->first);
  };
  const auto add_named = [&](const Json* object, std::string_view key) {
    const Json* name = object != nullptr ? find_member(*object, key) : nullptr;
    if (name == nullptr || !name->is_string()) return;
    const auto path = std::filesystem::path(name->get<std::string>()).lexically_normal();
    add(path.generic_string());
    for (const std::string_view file : kSmallFiles) add((path / file).generic_string());
  };
  const auto read = [&](std::string_view path) {
    if (!files.contains(path)) return Json();
    add(path);
    return parse_json(source.read(*files.at(path), kMaxJsonBytes),
                      fmt::format("{} of {}", path, source.listing().name));
  };
  const Json config = read("config.json");
  add_named(&config, "vlm_model_name");
  add("adapter_config.json");  // by which the reader knows an adapter
  for (const std::string_view path : kPolicyProcessors) {
    const Json processor = read(path);
    const Json* steps = find_member(processor, "steps");
    if (steps == nullptr) continue;
    for (const Json& step : *steps) {
      add_named(&step, "state_file");
      add_named(find_member(step, "artifacts"), "tokenizer_name");
      add_named(find_member(step, "config"), "tokenizer_name");
    }
  }
  return paths;
}

// Of a Hugging Face folder, beyond its small files.
std::set<std::string_view> find_folder_files(Source& source, const Files& files, bool needs_weights) {
  std::set<std::string_view> named;
  if (needs_weights) named = find_weights(source, files);
  if (files.contains(kPolicyProcessors[0])) {
    named.merge(find_policy_files(source, files));
  } else if (needs_weights && !files.contains("tokenizer.json")) {
    log_warning("{} has no tokenizer.json", source.listing().name);
  }
  return named;
}

Selection select_folder(const Files& files, const std::set<std::string_view>& named, bool has_weights) {
  Selection selection{.has_weights = has_weights};
  for (const auto& [path, file] : files) {
    const bool is_template = path.starts_with("additional_chat_templates/") && path.ends_with(".jinja");
    const bool is_pooling = path.ends_with("_Pooling/config.json");
    if (is_template || is_pooling || std::ranges::count(kSmallFiles, path) > 0 || named.contains(path)) {
      selection.files.push_back(*file);
    }
  }
  return selection;
}

[[noreturn]] void fail_without_model(const Listing& listing, const Files& files) {
  if (!top_safetensors(files).empty()) {
    fail(ErrorKind::kUnsupported, "{} has no config.json, so it is not a whole model", listing.name);
  }
  for (const auto& [path, file] : files) {
    if (path.starts_with("pytorch_model") && path.ends_with(".bin")) {
      fail(ErrorKind::kUnsupported,
           "{} has its weights only as {}, a Python pickle, which Triga does not read. Use a copy in "
           "safetensors or GGUF.",
           listing.name, path);
    }
  }
  fail(ErrorKind::kUnsupported, "{} holds no model in safetensors or GGUF, and no QAIRT bundle",
       listing.name);
}

}  // namespace

Selection select_files(Source& source, std::string_view tag, bool needs_weights) {
  const Listing& listing = source.listing();
  const Files files = index_files(listing);
  const std::vector<Offer> offers = find_offers(files);
  const bool has_safetensors =
      files.contains("config.json") && (files.contains(kShardIndex) || !top_safetensors(files).empty());

  if (!offers.empty() && (!tag.empty() || !has_safetensors)) {
    Selection selection = select_gguf(listing, files, offers, tag);
    selection.is_default = selection.is_default && !has_safetensors;
    return selection;
  }
  const bool has_small_files = files.contains("tokenizer.json") || files.contains("config.json");
  const bool is_bundle = !has_safetensors && holds_bundle(files);
  if (!has_safetensors && !is_bundle && (needs_weights || !has_small_files))
    fail_without_model(listing, files);
  if (!tag.empty()) {
    fail(ErrorKind::kNotFound, "{} has no GGUF files, so no tag {}. Leave the tag out.", listing.name, tag);
  }
  const auto find_files = is_bundle ? find_bundle_files : find_folder_files;
  return select_folder(files, find_files(source, files, needs_weights), needs_weights);
}

// What lies together in a repository was published together. In a user's own folder it need not belong so.
std::optional<std::string> select_mmproj(std::string_view model, std::span<const std::string> paths,
                                         bool is_repository) {
  using Evidence = MmprojCandidates::Evidence;
  const MmprojCandidates found = find_mmproj_candidates(model, paths);
  if (found.paths.empty()) return std::nullopt;
  if (found.evidence >= (is_repository ? Evidence::kOnlyEncoder : Evidence::kOnlyModel))
    return found.paths.front();
  log_warning(
      "leaving out {}: its name does not tell whether it is the encoder of {}. For images, give the right "
      "file as mmproj.",
      quote(found.paths.front()), model);
  return std::nullopt;
}

size_t count_gguf_models(const Listing& listing) { return find_offers(index_files(listing)).size(); }

}  // namespace triga::hub
