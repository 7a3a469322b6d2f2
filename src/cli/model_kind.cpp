#include "cli/model_kind.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/policy_stage.h"
#include "cli/progress_bar.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "formats/policy/policy_checkpoint.h"
#include "hub/store.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

void check_for_either_kind(LLMOptions options) {
  for (const auto& [stage, device] : options.parallel_config.stage_devices) {
    if (stage == kTextStage || stage == stage_name(MediaKind::kAudio) || parse_policy_stage(stage)) continue;
    throw UsageError(fmt::format(
        "there is no stage {}: the stages are text, vision and audio, or for a robot policy vision, "
        "prefix and expert",
        quote(stage)));
  }
  options.parallel_config.stage_devices.clear();
  as_usage([&] { checked(options); });
}

void refuse_options(const std::vector<std::string>& given, std::string_view why) {
  if (given.empty()) return;
  throw UsageError(fmt::format("{} {} {}", fmt::join(given, ", "), given.size() == 1 ? "is" : "are", why));
}

}  // namespace

LocatedModel locate_model(const LLMOptions& options, const PolicyArguments& policy,
                          const CommonOptions& common) {
  const std::string& model = options.model;
  check_for_either_kind(options);
  // Loading looks for the devices again, so this is only to spare a download.
  if (!runtime_if_here(model) && !may_be_bundle(model))
    choose_devices(options.parallel_config, profile_folder());

  LocatedModel located{hub::resolve_model(model, {make_progress_bar(common)})};
  if (!is_policy_folder(located.path)) {
    refuse_training_checkpoint(located.path);
    refuse_options(policy.given_for_policies, fmt::format("for a robot policy, and {} is none", model));
    as_usage([&] { checked(options); });
    return located;
  }
  refuse_options(policy.given_for_language_models,
                 fmt::format("for a language model, and {} is a robot policy", model));
  located.policy = {.model = model,
                    .parallel_config = options.parallel_config,
                    .weight_dtype = options.weight_dtype,
                    .kv_dtype = options.kv_dtype,
                    .statistics = policy.statistics,
                    .backbone = policy.backbone,
                    .cameras = policy.cameras};
  return located;
}

void refuse_language_model(const std::string& model, const std::filesystem::path& path) {
  // A policy's folder with a missing or damaged config.json is no policy either, and that is the news.
  if (is_directory(path)) {
    const std::filesystem::path config = path / "config.json";
    [[maybe_unused]] const Json parsed = parse_json(read_file(config, kMaxJsonBytes), config.string());
  }
  fail(ErrorKind::kInvalidArgument,
       "{} is no robot policy that LeRobot saved. For a language model, use \"triga infer\".", model);
}

void refuse_policy(const std::string& model, const std::filesystem::path& path) {
  if (!is_policy_folder(path)) return;
  fail(ErrorKind::kInvalidArgument,
       "{} is a robot policy, which gives actions and no text. Use \"triga act\" with --observation.", model);
}

}  // namespace triga::cli
