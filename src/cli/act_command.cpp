#include "cli/act_command.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/model_kind.h"
#include "cli/observation_file.h"
#include "cli/output.h"
#include "cli/policy_loading.h"

namespace triga::cli {
namespace {

Json chunk_json(const ActionChunk& chunk, const PolicyInfo& info) {
  const PolicyProfile& profile = chunk.profile;
  Json result = {{"actions", Json::array()},
                 {"action_steps", info.action_steps},
                 {"profile",
                  {{"prepare_time", profile.prepare_time},
                   {"vision_time", profile.vision_time},
                   {"prefix_time", profile.prefix_time},
                   {"expert_time", profile.expert_time},
                   {"latency", profile.latency},
                   {"prefix_tokens", profile.prefix_tokens}}}};
  for (size_t step = 0; step < info.chunk_size; ++step) {
    const auto action = std::span(chunk.actions).subspan(step * info.action_size, info.action_size);
    result["actions"].push_back(std::vector(action.begin(), action.end()));
  }
  return result;
}

// A line for each step, which numpy.loadtxt reads.
std::string action_table(const ActionChunk& chunk, size_t action_size) {
  std::string text;
  for (size_t i = 0; i < chunk.actions.size(); ++i)
    text += fmt::format("{:>12.6f}{}", chunk.actions[i], (i + 1) % action_size == 0 ? '\n' : ' ');
  return text;
}

void print_stage_times(const PolicyProfile& profile) {
  print_note(fmt::format("prepare  {:.1f} ms", 1e3 * profile.prepare_time));
  print_note(fmt::format("vision   {:.1f} ms", 1e3 * profile.vision_time));
  print_note(fmt::format("prefix   {:.1f} ms, {} tokens", 1e3 * profile.prefix_time, profile.prefix_tokens));
  print_note(fmt::format("expert   {:.1f} ms", 1e3 * profile.expert_time));
  print_note(fmt::format("latency  {:.1f} ms", 1e3 * profile.latency));
}

}  // namespace

void run(const ActCommand& command, const CommonOptions& options) {
  // What is wrong with the input should not wait for a download.
  const auto& [file, noise_file, seed] = command.observation;
  const OwnedObservation seen = read_observation(file.value_or("-"));
  const NpyMatrix noise = noise_file ? read_noise(*noise_file) : NpyMatrix();

  const LocatedModel located = locate_model(command.options, command.policy, options);
  if (!located.policy) refuse_language_model(command.options.model, located.path);
  const LoadedPolicy loaded = load_policy(*located.policy, options);
  const PolicyInfo& info = loaded.model->info();
  if (noise_file) check_noise_shape(noise, *noise_file, info.chunk_size, info.noise_size);

  Observation observation = seen.view();
  observation.seed = seed;
  observation.noise = noise.values;
  ActionChunk chunk;
  loaded.model->predict(observation, chunk);

  if (options.verbose) {
    print_note(fmt::format("load     {}", describe_load(loaded)));
    print_stage_times(chunk.profile);
  }
  if (options.json) {
    Json result = chunk_json(chunk, info);
    result["load_time"] = loaded.seconds;
    add_run(result, loaded);
    return print_json(result);
  }
  print(action_table(chunk, info.action_size));
  log_info("ran on {}", describe_run(loaded));
}

}  // namespace triga::cli
