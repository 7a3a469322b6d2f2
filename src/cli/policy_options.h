// The options for robot policies. As with model_options.h, only arguments.cpp includes this.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/spelling.h"
#include "cli/model_options.h"
#include "engine/policy/policy_files.h"

namespace triga::cli {

// An option in this group is refused for a language model.
constexpr const char* kPolicyGroup = "Robot policies";

// An empty value is most likely a shell variable that was not set.
inline CLI::Option* declare_name(CLI::App& command, const std::string& name, std::string& target,
                                 const std::string& help) {
  const auto store = [&target, name](const std::string& text) {
    if (text.empty()) throw UsageError(name + " is empty");
    target = text;
  };
  return command.add_option_function<std::string>(name, store, help);
}

inline CLI::Option* declare_cameras(CLI::App& command, std::vector<std::string>& cameras) {
  const auto store = [&cameras](const std::string& text) {
    for (const std::string& part : CLI::detail::split(text + ',', ',')) {
      if (trim(part).empty()) {
        throw UsageError(fmt::format("--cameras is {}, and must be names such as wrist,front", quote(text)));
      }
      cameras.emplace_back(trim(part));
    }
  };
  return command
      .add_option_function<std::string>("--cameras", store,
                                        "Those that the robot has, if it lacks some of the policy's")
      ->type_name("A,B")
      ->trigger_on_parse();
}

inline void declare_policy(CLI::App& command, PolicyArguments& policy) {
  for (CLI::Option* option : {
           declare_name(command, "--statistics", policy.statistics,
                        "In place of the policy's own: a file, or a data set among them")
               ->type_name("FILE|NAME"),
           declare_name(command, "--backbone", policy.backbone,
                        "In place of the model that it names for its tokenizer and config")
               ->type_name("MODEL"),
           declare_cameras(command, policy.cameras),
       }) {
    option->group(kPolicyGroup);
  }
}

inline CLI::Option* declare_observation(CLI::App& command, std::optional<std::string>& file,
                                        const std::string& more_help) {
  return declare_text(command, "--observation", file, "JSON with task, state and images; " + more_help)
      ->type_name("FILE")
      ->group(kPolicyGroup);
}

inline void declare_noise(CLI::App& command, ObservationArguments& observation) {
  declare_text(command, "--noise", observation.noise_file, "f32, [steps, padded action size]")
      ->type_name("FILE.npy")
      ->group(kPolicyGroup);
  declare_number<uint64_t>(command, "--seed", observation.seed, "Decides the noise")->group(kPolicyGroup);
}

inline void check_noise_options(const ObservationArguments& observation) {
  if (observation.noise_file && observation.seed) throw UsageError("give only one of --noise and --seed");
  if (observation.file == "-" && observation.noise_file == "-")
    throw UsageError("only one of --observation and --noise can read standard input");
}

inline void declare_stream(CLI::App& command, StreamPlan& stream) {
  for (CLI::Option* option : {
           declare_count(command, "--stream", stream.chunks, 1, "Also time this many chunks as a pipeline"),
           declare_number<double>(command, "--rate", stream.rate,
                                  "Observations a second in that stream; by default it is kept full")
               ->type_name("HZ"),
           declare_count(command, "--queue-size", stream.queue_size, 1,
                         "Observations that may wait at that rate; by default 1"),
       }) {
    option->group(kPolicyGroup);
  }
}

inline void check_stream(const StreamPlan& stream) {
  constexpr double kLeastRate = 0.01;
  constexpr double kMostRate = 10'000;
  if (stream.rate && stream.chunks == 0) throw UsageError("--rate needs --stream");
  if (stream.queue_size != 0 && !stream.rate) throw UsageError("--queue-size needs --rate");
  if (stream.rate && !(*stream.rate >= kLeastRate && *stream.rate <= kMostRate)) {
    throw UsageError(
        fmt::format("--rate is {}, and must be from {} to {}", *stream.rate, kLeastRate, kMostRate));
  }
  as_usage([&] { checked(PolicyOptions{.queue_size = stream.queue_size}); });
}

// Notes the options that were given and suit only one kind of model. `own` are those of this command, beyond
// the ones for loading, that are for language models.
inline void note_kinds(const CLI::App& command, PolicyArguments& policy,
                       const std::vector<std::string_view>& own = {}) {
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() == 0) continue;
    const std::string name = option->get_name();
    if (option->get_group() == kPolicyGroup) {
      policy.given_for_policies.push_back(name);
    } else if (option->get_group() == kLanguageLoadingGroup || std::ranges::count(own, name) != 0) {
      policy.given_for_language_models.push_back(name);
    }
  }
}

}  // namespace triga::cli
