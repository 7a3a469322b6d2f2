#include "formats/policy/policy_checkpoint.h"

#include <algorithm>

#include "base/error.h"
#include "formats/folder.h"
#include "formats/folder_files.h"
#include "formats/limits.h"
#include "formats/packed_modules.h"
#include "formats/policy/policy_reader.h"
#include "formats/tensor_names.h"
#include "formats/towers/vision.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

// In every family these are the expert's, under the same names.
constexpr auto kActionModules =
    std::to_array<Renaming>({{"state_proj.", "state_proj."}, {"action_", "action_"}});
// Statistics were once kept among the weights, and converters may leave them there.
constexpr auto kOldStatistics =
    std::to_array<std::string_view>({"normalize_inputs.", "normalize_targets.", "unnormalize_outputs."});

const PolicyReader& find_policy_reader(const fs::path& folder, const JsonSection& file) {
  const auto type = file.string("type");
  if (!type) fail(ErrorKind::kInvalidFile, "{} has no type, so it is no policy of LeRobot's", file.file());
  if (file.boolean("use_peft").value_or(false) || is_present(folder / "adapter_config.json")) {
    fail(ErrorKind::kUnsupported,
         "{} holds a PEFT adapter (use_peft, or adapter_config.json), which Triga does not apply. Merge it "
         "into "
         "its base policy, and save that with use_peft false.",
         folder.string());
  }
  for (const PolicyReader* reader : {&smolvla_reader(), &pi0_reader()}) {
    if (reader->type == *type) return *reader;
  }
  fail(ErrorKind::kUnsupported, "{} is a policy of the type {}. Triga runs smolvla and pi0.", folder.string(),
       quote(*type));
}

std::string_view module_path(std::string_view tensor) {
  for (const std::string_view wrapper : {"model.", "_orig_mod."}) {  // the second is torch.compile's
    if (tensor.starts_with(wrapper)) tensor.remove_prefix(wrapper.size());
  }
  return tensor;
}

void share_out_tensors(const fs::path& folder, const PolicyReader& reader, PolicyCheckpoint& policy) {
  const std::string source = folder.string();
  std::vector<StoredTensor> stored = read_folder_weights(folder, std::string(kDefaultWeightFile));
  std::erase_if(stored, [&](const Tensor& tensor) {
    const auto holds_it = [&](std::string_view module) {
      return module_path(tensor.name).starts_with(module);
    };
    return std::ranges::any_of(reader.unused, holds_it) || std::ranges::any_of(kOldStatistics, holds_it) ||
           tensor.name.ends_with(".position_ids") || tensor.name.ends_with(".inv_freq");
  });
  std::vector<Tensor> rest = join_packed_modules(source, std::move(stored), std::nullopt);
  const auto take = [&](std::span<const Renaming> modules) {
    const auto key_for = [modules](std::string_view name) { return renamed(module_path(name), modules); };
    const auto is_taken = [&](const Tensor& tensor) { return key_for(tensor.name).has_value(); };
    std::vector<Tensor> own;
    std::ranges::copy_if(rest, std::back_inserter(own), is_taken);
    std::erase_if(rest, is_taken);
    return Checkpoint{.name = source,
                      .config = {.architecture = std::string(reader.type)},
                      .tensors = key_tensors(source, std::move(own),
                                             [&](std::string_view name) { return *key_for(name); })};
  };
  std::vector<Renaming> expert(reader.expert.begin(), reader.expert.end());
  expert.insert(expert.end(), kActionModules.begin(), kActionModules.end());
  policy.vision = take(reader.vision);
  policy.backbone = take(reader.backbone);
  policy.expert = take(expert);
  if (!rest.empty()) {
    fail(ErrorKind::kUnsupported, "{} has the tensor {}, which is no part of a {} policy", source,
         quote(rest[0].name), reader.type);
  }
  if (const auto head = policy.backbone.tensors.extract(std::string(kTiedHead) + "weight"))
    policy.backbone.tensors.try_emplace("embed_tokens.weight", head.mapped());
}

void check_policy_network(std::string_view source, const PolicyConfig& config) {
  check_vision(source, config.vision);
  if (config.vision.image_size % config.vision.patch != 0) {
    fail(ErrorKind::kUnsupported, "{}: a view of {} pixels a side cannot be cut into patches of {}", source,
         config.vision.image_size, config.vision.patch);
  }
  for (const StackShape& stack : {config.backbone, config.expert}) {
    const bool heads_fit = stack.heads != 0 && stack.heads % stack.kv_heads == 0;
    if (heads_fit && stack.head_dim != 0 && stack.head_dim % 2 == 0 && stack.head_dim <= kMaxHeadDim)
      continue;
    fail(ErrorKind::kInvalidFile, "{}: attention cannot have {} heads and {} KV heads, each of {} values",
         source, stack.heads, stack.kv_heads, stack.head_dim);
  }
  if (config.expert.hidden % 2 != 0) {
    fail(ErrorKind::kInvalidFile, "{}: the expert's width is {}, and the time's embedding needs an even one",
         source, config.expert.hidden);
  }
}

void describe_part(size_t hidden, size_t layers, float epsilon, Checkpoint& part) {
  part.config.hidden_size = hidden;
  part.config.layers.resize(layers);
  part.config.norm_epsilon = epsilon;
}

}  // namespace

bool is_policy_folder(const fs::path& path) {
  if (is_present(path / kPreprocessorFile)) return true;
  try {
    const JsonSection file = JsonSection::open(path / "config.json");
    return !file.has("model_type") && file.has("type") &&
           (file.has("n_obs_steps") || file.has("input_features"));
  } catch (const Error&) {
    return false;
  }
}

void refuse_training_checkpoint(const fs::path& path) {
  const fs::path inner = path / "pretrained_model";
  if (is_present(path / "config.json") || !is_policy_folder(inner)) return;
  fail(ErrorKind::kInvalidArgument, "{} is a checkpoint of training. The robot policy in it is {}.",
       path.string(), inner.string());
}

PolicyNeeds read_policy_needs(const fs::path& folder) {
  refuse_training_checkpoint(folder);
  const JsonSection file = JsonSection::open(folder / "config.json");
  const PolicyReader& reader = find_policy_reader(folder, file);
  PolicyNeeds needs{.tokenizer = read_policy_processors(folder).tokenizer};
  if (reader.backbone_name != nullptr)
    needs.backbone = locate_needed_model(folder, reader.backbone_name(file));
  return needs;
}

PolicyCheckpoint open_policy(const fs::path& folder, const fs::path& backbone) {
  const JsonSection file = JsonSection::open(folder / "config.json");
  const PolicyReader& reader = find_policy_reader(folder, file);
  PolicyCheckpoint policy{.config = read_policy_settings(file, reader, read_policy_processors(folder))};
  share_out_tensors(folder, reader, policy);
  reader.read_network(file, backbone, policy);

  const PolicyConfig& config = policy.config;
  check_policy_network(folder.string(), config);
  describe_part(config.backbone.hidden, config.vision.layers, config.vision.epsilon, policy.vision);
  describe_part(config.backbone.hidden, config.backbone.layers, config.backbone.epsilon, policy.backbone);
  describe_part(config.expert.hidden, config.expert.layers, config.expert.epsilon, policy.expert);
  for (Checkpoint* stack : {&policy.backbone, &policy.expert}) {
    stack->config.activation = reader.activation;
    stack->config.norm_offset = reader.norm_offset;
  }
  policy.backbone.config.vocab_size = config.vocab_size;
  return policy;
}

}  // namespace triga
