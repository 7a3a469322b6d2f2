#include "engine/policy/policy_files.h"

#include "base/error.h"
#include "base/policy_stage.h"
#include "engine/options.h"
#include "formats/policy/policy_checkpoint.h"

namespace triga {
namespace {

std::filesystem::path resolve_companion(const std::string& name, std::string_view what, bool is_users,
                                        hub::PullOptions pull) {
  pull.needs_weights = false;
  try {
    const std::filesystem::path folder = hub::resolve_model(name, pull);
    if (!is_directory(folder)) fail(ErrorKind::kInvalidArgument, "{} is no folder", folder.string());
    return absolute(folder);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    fail(error.kind(), "the policy takes its {} from {}: {}{}", what, quote(name), error.what(),
         is_users ? "" : ". The option \"backbone\" names another model or a folder in its place.");
  }
}

bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const std::filesystem::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

PolicyFiles resolve_policy(const PolicyOptions& options, const hub::PullOptions& pull) {
  PolicyFiles files{absolute(hub::resolve_model(options.model, pull))};
  if (!is_directory(files.policy)) {
    fail(ErrorKind::kInvalidArgument, "{} is a file, and a robot policy is a folder that LeRobot saved",
         files.policy.string());
  }
  const PolicyNeeds needs = read_policy_needs(files.policy);
  const bool is_replaced = !options.backbone.empty();
  const auto resolve = [&](const std::string& name, std::string_view what) {
    return resolve_companion(is_replaced ? options.backbone : name, what, is_replaced, pull);
  };
  const bool has_tokenizer = lies_in(needs.tokenizer, files.policy);
  if (is_replaced && has_tokenizer && needs.backbone.empty())
    fail(ErrorKind::kInvalidArgument, "a backbone was given, and this policy has all that it needs of one");

  if (!needs.backbone.empty()) files.backbone = resolve(needs.backbone, "backbone's config");
  files.tokenizer =
      has_tokenizer ? std::filesystem::path(needs.tokenizer) : resolve(needs.tokenizer, "tokenizer");
  return files;
}

PolicyOptions checked(PolicyOptions options) {
  settle_parallel_config(
      options.parallel_config,
      {stage_name(PolicyStage::kVision), stage_name(PolicyStage::kPrefix), stage_name(PolicyStage::kExpert)});
  if (options.weight_dtype.empty()) options.weight_dtype = PolicyOptions().weight_dtype;
  if (options.kv_dtype.empty()) options.kv_dtype = PolicyOptions().kv_dtype;
  parse_weight_dtype(options.weight_dtype);
  parse_kv_dtype(options.kv_dtype);
  settle_size(options.queue_size, "queue_size", 1, kMaxPolicyQueue);
  return options;
}

}  // namespace triga
