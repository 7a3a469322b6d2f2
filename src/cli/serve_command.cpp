#include "cli/serve_command.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "cli/input.h"
#include "cli/model_kind.h"
#include "cli/output.h"
#include "cli/policy_loading.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "hub/store.h"
#include "server/access.h"
#include "server/server.h"

namespace triga::cli {
namespace {

void check_for_language_models(const LLMOptions& loading) {
  as_usage([&] { checked(loading); });
  try {
    choose_devices(loading.parallel_config, profile_folder());
  } catch (const Error& error) {
    const auto is_bundle = [](const hub::StoredModel& model) { return model.runtime == Runtime::kQairt; };
    if (!loading.model.empty() || std::ranges::none_of(hub::Store().list(), is_bundle)) throw;
    log_warning("only QAIRT bundles can be served: {}", error.what());
  }
}

void load_into(server::Server& server, const ServeCommand& command, const CommonOptions& options) {
  const LocatedModel located = locate_model(command.server.loading, command.policy, options);
  if (!located.policy) {
    if (runtime_of(located.path) != Runtime::kQairt) check_for_language_models(command.server.loading);
    return server.load_main_model(located.path);
  }
  const LoadedPolicy loaded = load_policy(*located.policy, options);
  log_info("loaded {} in {:.2f} s on {}", loaded.options.model, loaded.seconds, describe_run(loaded));
  server.set_policy(loaded.model);
}

}  // namespace

void run(const ServeCommand& command, const CommonOptions& options) {
  server::ServerOptions settings = command.server;
  const bool has_model = !settings.loading.model.empty();
  // What is wrong with an option should not wait for a download, or for the first request.
  as_usage([&] { const server::AccessPolicy access(settings.access, settings.http.host); });
  if (!has_model) check_for_language_models(settings.loading);
  settings.loading.chat_template = read_chat_template({.chat_template_file = command.chat_template_file});

  server::Server server(settings);
  if (has_model) load_into(server, command, options);
  const std::string url = server.listen();
  print_note("listening on " + url);
  if (options.json) print_json({{"url", url}});
  server.run();
}

}  // namespace triga::cli
