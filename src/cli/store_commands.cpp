#include "cli/store_commands.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "engine/policy/policy_files.h"
#include "formats/policy/policy_checkpoint.h"
#include "formats/qairt/bundle.h"
#include "hub/store.h"

namespace triga::cli {
namespace {

using hub::StoredModel;
using State = StoredModel::State;

std::string runtime_name(const StoredModel& model) {
  return model.runtime ? std::string(name(*model.runtime)) : "";
}

Json stored_json(const StoredModel& model) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"name", model.name},
          {"state", hub::name(model.state)},
          {"runtime", or_null(runtime_name(model))},
          {"size", model.size_bytes},
          {"path", or_null(model.path.string())},
          {"source", or_null(model.source)},
          {"commit", or_null(model.commit)},
          {"pulled_at", or_null(model.pulled_at)},
          {"problem", or_null(model.problem)}};
}

void print_table(const std::vector<StoredModel>& models, bool with_paths) {
  size_t name_width = 4;
  size_t state_width = 5;
  for (const StoredModel& model : models) {
    name_width = std::max(name_width, model.name.size());
    state_width = std::max(state_width, hub::name(model.state).size());
  }
  const auto print_row = [&](std::string_view name, std::string_view size, std::string_view source,
                             std::string_view day, std::string_view state, std::string_view runtime) {
    const std::string row = fmt::format("{:{}}  {:>8}  {:7}  {:10}  {:{}}  {}", name, name_width, size,
                                        source, day, state, state_width, runtime);
    print(fmt::format("{}\n", trim(row)));
  };
  print_row("NAME", "SIZE", "SOURCE", "PULLED", "STATE", "RUNTIME");
  for (const StoredModel& model : models) {
    print_row(model.name, format_bytes(model.size_bytes), model.source,
              model.pulled_at.substr(0, model.pulled_at.find('T')), hub::name(model.state),
              runtime_name(model));
    if (!model.problem.empty()) print(fmt::format("  {}\n", model.problem));
    if (with_paths && !model.path.empty()) print(fmt::format("  {}\n", model.path.string()));
  }
}

// A policy may take its tokenizer and its backbone's config from other models. If those cannot be had,
// --backbone can still stand in for them. A bundle may be pulled where there is no NPU to try it on.
void complete_and_check(const StoredModel& model, const hub::PullOptions& options) {
  try {
    if (is_policy_folder(model.path)) resolve_policy({.model = model.path.string()}, options);
    if (model.runtime != Runtime::kQairt) return;
    if (const std::string why = qairt::open_bundle(model.path).why_no_vision; !why.empty())
      log_warning("{} is in the store, and takes no images as it is: {}", model.name, why);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    log_warning("{} is in the store, and cannot run as it is: {}", model.name, error.what());
  }
}

}  // namespace

void run(const PullCommand& command, const CommonOptions& options) {
  hub::Store store;
  const hub::PullOptions pull_options{.on_progress = make_progress_bar(options)};
  const StoredModel model = command.local_path.empty()
                                ? store.pull(command.name, pull_options)
                                : store.pull_local(command.name, command.local_path, pull_options);
  complete_and_check(model, pull_options);
  if (options.json) {
    print_json(stored_json(model));
  } else {
    print(fmt::format("{} ({}) is in {}\n", model.name, format_bytes(model.size_bytes), model.path.string()));
  }
}

void run(const ListCommand&, const CommonOptions& options) {
  const hub::Store store;
  const std::vector<StoredModel> models = store.list();
  if (options.json) {
    Json result = {{"models", Json::array()}, {"unfinished", Json::array()}};
    for (const StoredModel& model : models) {
      result[model.state == State::kUnfinished ? "unfinished" : "models"].push_back(stored_json(model));
    }
    print_json(result);
  } else if (models.empty()) {
    log_info("the store {} has no models. \"triga pull owner/name\" fetches one.", store.root().string());
  } else {
    print_table(models, options.verbose);
  }
}

void run(const RemoveCommand& command, const CommonOptions& options) {
  const StoredModel model = hub::Store().remove(command.name);
  if (options.json) {
    print_json({{"removed", model.name}, {"size", model.size_bytes}});
  } else {
    print(fmt::format("removed {} ({})\n", model.name, format_bytes(model.size_bytes)));
  }
}

}  // namespace triga::cli
