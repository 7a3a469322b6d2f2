#include "diagnose/verification.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "diagnose/policy_verification.h"
#include "engine/graph_model.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "engine/policy/policy_files.h"
#include "formats/policy/policy_checkpoint.h"
#include "models/families.h"
#include "placement/profile_json.h"

namespace triga {
namespace {

verify::Listener listener_for(const DeviceInfo& device, Segment body, const VerifyOptions& how) {
  if (!how.on_trial) return {};
  return [&device, body, &how](const verify::Event& event) {
    const auto* entered = std::get_if<verify::Entered>(&event);
    if (entered == nullptr) return;
    if (entered->stage == verify::Stage::kWholeOutput) how.on_trial(device, body.size(), body.size(), true);
    if (entered->stage == verify::Stage::kTrial)
      how.on_trial(device, entered->suspect.nodes.end - body.begin, body.size(), false);
  };
}

void refuse_bundle(const std::string& model) {
  if (runtime_if_here(model) != Runtime::kQairt) return;
  fail(ErrorKind::kUnsupported,
       "{} is a QAIRT bundle, which holds no weights that the reference could run. To check it, compare its "
       "\"triga score\" with that of the model that it was made from.",
       model);
}

Verification verify_language_model(const std::filesystem::path& path, const LLMOptions& options,
                                   const DeviceChoice& text_choice, const VerifyOptions& how) {
  const ParallelConfig& config = options.parallel_config;
  ModelSource source{absolute(path), options.weight_file, weight_dtype(options), 0, options.mmproj};
  Checkpoint checkpoint = open_checkpoint(
      source.path, {supported_architectures(), source.weight_file, source.context, source.mmproj});
  const std::optional<Encoder> encoder = build_tower(checkpoint, options);
  const Graph text = build_graph(checkpoint, source.weight_dtype);
  if (!checkpoint.why_no_tower.empty()) log_info("no encoder is checked: {}", checkpoint.why_no_tower);

  Verification verification{.nodes = text.body().size() + (encoder ? encoder->graph.body().size() : 0)};
  const auto check = [&](std::string_view stage, const Graph& graph, const DeviceInfo& device,
                         size_t step_tokens) {
    log_info("checking {} against the reference{}", device.id,
             encoder ? fmt::format(", on the {} stage", stage) : "");
    source.is_encoder = stage != kTextStage;
    const CheckRequest request{device,
                               graph,
                               source,
                               {kv_dtype(options), options.block_size_tokens},
                               step_tokens,
                               parse_power_mode(config.power_mode),
                               config.batch_invariant};
    verification.devices.push_back(verify_stage(stage, request, config.threads, how));
    if (how.on_verified) how.on_verified(verification.devices.back(), encoder.has_value());
  };
  const std::optional<MediaUse>& media = checkpoint.config.media;
  if (encoder) {
    const std::string_view stage = stage_name(media->kind);
    for (const DeviceInfo& device :
         devices_to_verify(choose_devices(config, profile_folder(), stage, text_choice), config))
      check(stage, encoder->graph, device, encoder->processor.sample.rows);
  }
  for (const DeviceInfo& device : devices_to_verify(text_choice, config))
    check(kTextStage, text, device,
          most_step_tokens(options, device.best_step_tokens) + (media ? media->two_way_tokens : 0));
  return verification;
}

Json write_difference(const std::optional<ActionDifference>& difference) {
  return difference ? Json{{"normalized", difference->own}, {"robot", difference->robot}} : Json();
}

Json write_actions(const ComparedActions& actions) {
  return {{"ok", actions.ok()},
          {"bar", kActionBar},
          {"allowed", actions.allowed},
          {"formats", write_difference(actions.formats)},
          {"before", write_difference(actions.before)},
          {"after", write_difference(actions.after)},
          {"devices", write_difference(actions.devices)}};
}

}  // namespace

bool Verification::ok() const {
  return std::ranges::all_of(devices, &Verified::ok) && (!actions || actions->ok());
}

bool can_verify_with(const ParallelConfig& config) {
  return config.offload_layers == -1 && config.op_filter.empty() && config.min_offload_rows == 0 &&
         config.check_devices;
}

std::vector<DeviceInfo> devices_to_verify(DeviceChoice choice, const ParallelConfig& config) {
  if (choice.accelerators.empty()) return {open_device(choice.host, config.threads)->info()};
  return std::move(choice.accelerators);
}

Verified verify_stage(std::string_view stage, const CheckRequest& request, size_t threads,
                      const VerifyOptions& how) {
  const Segment body = request.graph.body();
  const CheckOptions check{how.is_short ? ModelCheck::Depth::kShort : ModelCheck::Depth::kFull, threads,
                           how.case_folder, listener_for(request.device, body, how)};
  const Stopwatch watch;
  verify::Report report = run_check(request, check, ProfileFolder(profile_folder()));
  return {stage, body.size(), request.device, std::move(report), watch.seconds()};
}

Verification verify_model(const LLMOptions& options, const VerifyOptions& how) {
  // All that needs no files is refused before any is pulled.
  refuse_bundle(options.model);
  LLMOptions of_either = options;
  std::erase_if(of_either.parallel_config.stage_devices,
                [](const auto& entry) { return parse_policy_stage(entry.first).has_value(); });
  const DeviceChoice text_choice = choose_devices(checked(of_either).parallel_config, profile_folder());

  const std::filesystem::path path = hub::resolve_model(options.model, how.pull);
  refuse_bundle(path.string());
  if (is_policy_folder(path)) {
    if (!options.weight_file.empty() || !options.mmproj.empty()) {
      fail(ErrorKind::kInvalidArgument,
           "weight_file and mmproj are for a language model, and {} is a robot policy", options.model);
    }
    return verify_policy(checked(PolicyOptions{.model = options.model,
                                               .parallel_config = options.parallel_config,
                                               .weight_dtype = options.weight_dtype,
                                               .kv_dtype = options.kv_dtype,
                                               .statistics = how.statistics,
                                               .backbone = how.backbone,
                                               .cameras = how.cameras}),
                         how);
  }
  if (!how.statistics.empty() || !how.backbone.empty() || !how.cameras.empty() || how.observe) {
    fail(ErrorKind::kInvalidArgument,
         "statistics, a backbone, cameras and an observation are for a robot policy, and {} is none",
         options.model);
  }
  return verify_language_model(path, checked(options), text_choice, how);
}

Json to_json(const Verification& verification) {
  const auto& [nodes, all, actions] = verification;
  const ProfileFolder profiles(profile_folder());
  Json result = {{"ok", verification.ok()},
                 {"depth", name(all[0].report.check.depth)},
                 {"nodes", nodes},
                 {"faults", Json::array()},
                 {"devices", Json::array()}};
  for (const Verified& verified : all) {
    const auto& [stage, stage_nodes, device, report, seconds] = verified;
    for (const Fault& fault : report.check.faults) {
      Json entry = {{"device", device.id}, {"stage", stage}};
      entry.update(to_json(fault));
      result["faults"].push_back(std::move(entry));
    }
    result["devices"].push_back(
        {{"id", device.id},
         {"stage", stage},
         {"nodes", stage_nodes},
         {"description", device.description},
         {"driver", device.driver},
         {"library", device.library},
         {"ok", verified.ok()},
         {"unusable", report.check.unusable.empty() ? Json() : Json(report.check.unusable)},
         {"nodes_tried", report.nodes_tried},
         {"windows_tried", report.windows_tried},
         {"closest", report.closest},
         {"output", report.output
                        ? Json{{"error", report.output->error}, {"tolerance", report.output->tolerance}}
                        : Json()},
         {"peak_memory", report.peak_memory ? Json(*report.peak_memory) : Json()},
         {"profile", device.is_accelerator() ? Json(profiles.file_of(device).string()) : Json()},
         {"time", seconds}});
  }
  if (actions) result["actions"] = write_actions(*actions);
  return result;
}

}  // namespace triga
