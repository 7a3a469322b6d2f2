#include "formats/folder.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "formats/folder_config.h"
#include "formats/folder_files.h"
#include "formats/folder_pooling.h"
#include "formats/limits.h"
#include "formats/packed_modules.h"
#include "formats/policy/policy_checkpoint.h"
#include "formats/tensor_names.h"
#include "formats/tower.h"
#include "platform/mapped_file.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

// The first, by name, of the folder's files whose name ends so.
std::optional<std::string> find_file_ending(const fs::path& folder, std::string_view ending) {
  std::optional<std::string> first;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (name.ends_with(ending) && (!first || name < *first)) first = std::move(name);
  }
  return first;
}

// Says what to do, going by what the folder holds instead.
[[noreturn]] void refuse_missing(const fs::path& folder, std::string_view name) {
  const bool wants_weights = name != "config.json";
  std::string advice = "Download the whole of the model's repository.";
  if (is_present(folder / "adapter_config.json")) {
    advice = "It holds an adapter, not a model: merge the adapter into its base model first.";
  } else if (const auto gguf = find_file_ending(folder, ".gguf")) {
    advice = fmt::format("To run a GGUF, name the file itself, such as {}.", (folder / *gguf).string());
  } else if (const auto other = find_file_ending(folder, ".safetensors"); other && wants_weights) {
    advice =
        other->find("-of-") != std::string::npos
            ? fmt::format("It has the shard {}: download the index that lists the shards.", quote(*other))
            : fmt::format("It has {}: rename that, or give it as the weight file.", quote(*other));
  } else if (const auto pickle = find_file_ending(folder, ".bin"); pickle && wants_weights) {
    advice = fmt::format(
        "Triga does not read PyTorch files such as {}: load the model in transformers and call "
        "save_pretrained, which writes safetensors.",
        quote(*pickle));
  }
  fail(ErrorKind::kNotFound, "{} has no {}. {}", folder.string(), name, advice);
}

std::vector<StoredTensor> read_weight_file(const fs::path& path) {
  return read_safetensors(map_file(path), path.string());
}

std::vector<StoredTensor> read_shards(const fs::path& index_path) {
  const JsonSection index = JsonSection::open(index_path);
  const auto listed = index.section("weight_map").string_members();
  checked_size(index.file(), "the number of tensors in weight_map", std::ssize(listed), kMaxTensors);
  const std::map<std::string_view, std::string_view> shard_of(listed.begin(), listed.end());
  std::set<std::string_view> shards;
  for (const auto& [tensor, shard] : listed) shards.insert(shard);
  checked_size(index.file(), "the number of shards", std::ssize(shards), kMaxWeightFiles);

  std::vector<StoredTensor> tensors;
  auto unseen = shard_of;
  int64_t count = 0;
  for (const std::string_view shard : shards) {
    check_stays_inside(index.file(), shard);
    const fs::path path = index_path.parent_path() / shard;
    if (!is_present(path)) {
      fail(ErrorKind::kNotFound, "the shard {} is missing; {} lists it. Download it into that folder.",
           quote(shard), index.file());
    }
    for (StoredTensor& tensor : read_weight_file(path)) {
      checked_size(index.file(), "the number of tensors in its shards", ++count, kMaxTensors);
      // Of a tensor that is in several shards, the index says which copy counts.
      const auto home = shard_of.find(tensor.name);
      if (home != shard_of.end() && home->second != shard) continue;
      unseen.erase(tensor.name);
      tensors.push_back(std::move(tensor));
    }
  }
  if (!unseen.empty()) {
    const auto& [tensor, shard] = *unseen.begin();
    fail(ErrorKind::kInvalidFile, "{} puts tensor {} in {}, which does not hold it. Download both again.",
         index.file(), quote(tensor), quote(shard));
  }
  return tensors;
}

bool is_all_zeros(const Tensor& tensor) {
  const bool is_zero = !tensor.grouped && tensor.shape.size() == 1 &&
                       std::ranges::all_of(tensor.to_floats(), [](float value) { return value == 0; });
  tensor.storage->evict(tensor.bytes);
  return is_zero;
}

// The key of config.json that gives a layer's module a bias, and whether it is set.
std::pair<std::string_view, bool> bias_declaration(std::string_view key, const FolderConfig& config) {
  const auto is_in = [key](std::string_view module) { return key.find(module) != std::string_view::npos; };
  if (is_in(".conv.")) return {"conv_bias", config.conv_bias};
  if (is_in(".mlp.") || is_in(".feed_forward.")) return {"mlp_bias", config.mlp_bias};
  return {"attention_bias", key.ends_with("o_proj.bias") ? config.output_bias : config.qkv_bias};
}

// transformers would leave such a bias out and other runtimes would add it, so neither is safe to assume.
// Some quantisers give one of zeros to every module, and that is dropped.
void settle_undeclared_biases(std::string_view source, TensorMap& tensors, const FolderConfig& config) {
  std::erase_if(tensors, [&](const auto& entry) {
    const auto& [key, tensor] = entry;
    const bool is_of_norm = key.ends_with("norm.bias");  // no family has one, so the model refuses it
    if (!key.starts_with("model.layers.") || !key.ends_with(".bias") || is_of_norm) return false;
    const auto [declaration, is_declared] = bias_declaration(key, config);
    if (is_declared) return false;
    if (config.quantization && is_all_zeros(tensor)) return true;
    fail(ErrorKind::kInvalidFile, "{} holds tensor {}, but its config.json does not set {}", source,
         quote(tensor.name), declaration);
  });
}

// transformers would make one up, with a warning.
void require_declared_biases(std::string_view source, const TensorMap& tensors, const FolderConfig& config) {
  constexpr std::string_view kWeight = "weight";
  for (const auto& [key, tensor] : tensors) {
    const bool may_have_one = key.starts_with("model.layers.") && key.ends_with(kWeight) &&
                              tensor.shape.size() > 1 && key.find(".linear_attn.") == std::string::npos;
    if (!may_have_one) continue;
    const std::string bias = key.substr(0, key.size() - kWeight.size()) + "bias";
    if (const auto [declaration, is_declared] = bias_declaration(bias, config);
        is_declared && !tensors.contains(bias))
      fail(ErrorKind::kInvalidFile, "{} has no tensor {}, which {} in its config.json calls for", source,
           quote(bias), declaration);
  }
}

bool is_derived_buffer(const Tensor& tensor) {
  return tensor.name.find("rotary_emb.") != std::string::npos &&
         (tensor.name.ends_with("inv_freq") || tensor.name.ends_with("_cached"));
}

void skip_modules(const fs::path& folder, std::vector<StoredTensor>& stored,
                  std::span<const std::string_view> modules) {
  for (const std::string_view module : modules) {
    const size_t count =
        std::erase_if(stored, [module](const Tensor& tensor) { return tensor.name.starts_with(module); });
    if (count != 0)
      log_debug("{}: text needs none of the {} tensors named {}*", folder.string(), count, module);
  }
}

// Takes the tower's tensors out of `stored`. A tower that cannot be used stops only the requests that need
// it, unless the model is nothing without it.
void read_tower(const fs::path& folder, const JsonSection& file, const Wrapper& wrapper,
                const FolderConfig& config, const CheckpointOptions& options,
                std::vector<StoredTensor>& stored, Checkpoint& out) {
  const auto key_for = [&](std::string_view name) { return renamed(name, wrapper.tower_modules); };
  const auto is_towers = [&](const Tensor& tensor) { return key_for(tensor.name).has_value(); };
  std::vector<StoredTensor> own;
  std::ranges::copy_if(stored, std::back_inserter(own), is_towers);
  std::erase_if(stored, is_towers);
  try {
    if (options.mmproj == kNoTower && !out.config.media)
      fail(ErrorKind::kInvalidArgument, "mmproj is {}, so its encoder was not loaded", quote(kNoTower));
    if (own.empty()) fail(ErrorKind::kInvalidFile, "{} holds no tensors of its encoder", out.name);
    std::erase_if(own, [](const Tensor& tensor) { return tensor.name.ends_with("position_ids"); });
    Tower tower{
        .name = out.name,
        .tensors = key_tensors(out.name, join_packed_modules(out.name, std::move(own), config.quantization),
                               [&](std::string_view name) { return *key_for(name); })};
    ModelConfig text = out.config;
    wrapper.read(folder, file, text, tower);
    out.config = std::move(text);
    out.tower = std::make_shared<Tower>(std::move(tower));
  } catch (const Error& error) {
    if (out.config.media) throw;
    out.why_no_tower = error.what();
  }
}

}  // namespace

std::vector<StoredTensor> read_folder_weights(const fs::path& folder, const std::string& name) {
  const fs::path path = folder / name;
  if (is_present(path)) return name.ends_with(".json") ? read_shards(path) : read_weight_file(path);
  const std::string index = name + ".index.json";
  if (is_present(folder / index)) return read_shards(folder / index);
  refuse_missing(folder, name == kDefaultWeightFile ? fmt::format("{} or {}", name, index) : quote(name));
}

Checkpoint open_folder(const fs::path& folder, const CheckpointOptions& options) {
  if (is_policy_folder(folder)) {
    fail(ErrorKind::kUnsupported,
         "{} is a robot policy, not a language model. Run it with `triga act`, or load it as a Policy.",
         folder.string());
  }
  const fs::path config_path = folder / "config.json";
  if (!is_present(config_path)) refuse_missing(folder, "config.json");
  if (!options.mmproj.empty() && options.mmproj != kNoTower) {
    fail(ErrorKind::kInvalidArgument, "the mmproj file {} was given, but {} is no GGUF file",
         quote(options.mmproj), folder.string());
  }
  const JsonSection file = JsonSection::open(config_path);
  FolderConfig config = read_folder_config(file, options.architectures);
  if (const fs::path path = folder / "generation_config.json"; is_present(path)) {
    read_generation_config(JsonSection::open(path), config.model);
  }

  read_embedding_config(folder, config.model);

  std::string weight_file = options.weight_file;
  if (weight_file.empty()) {
    weight_file = config.weight_file.empty() ? kDefaultWeightFile : config.weight_file;
    check_stays_inside(config_path.string(), weight_file);
  }
  std::vector<StoredTensor> stored = read_folder_weights(folder, weight_file);
  std::erase_if(stored, is_derived_buffer);
  const fs::path gptq_path = folder / "quantize_config.json";
  if (std::ranges::any_of(stored, &StoredTensor::integer_bytes) && is_present(gptq_path))
    add_gptq_file(JsonSection::open(gptq_path), config.quantization);

  Checkpoint out{(folder.has_filename() ? folder : folder.parent_path()).string(), config.model};
  const Wrapper* wrapper = find_wrapper(file.string("model_type").value_or(""));
  if (wrapper != nullptr) read_tower(folder, file, *wrapper, config, options, stored, out);
  skip_modules(folder, stored, config.skipped_modules);
  const auto text_modules = wrapper != nullptr ? wrapper->text_modules : std::span<const Renaming>();
  out.tensors = key_tensors(
      out.name, join_packed_modules(out.name, std::move(stored), config.quantization),
      [&](std::string_view name) { return renamed(name, text_modules).value_or(key_for_folder_name(name)); });
  settle_undeclared_biases(out.name, out.tensors, config);
  require_declared_biases(out.name, out.tensors, config);
  complete_embeddings(out.name, out.tensors, config.tied_embeddings || config.model.pooling);
  if (config.model.pooling) out.tensors.erase(std::string(kHeadKey));
  return out;
}

}  // namespace triga
