#include "cli/serve_command.h"

#include <nlohmann/json.hpp>

#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "engine/model.h"
#include "engine/options.h"
#include "server/access.h"
#include "server/server.h"

namespace triga::cli {

void run(const ServeCommand& command, const CommonOptions& options) {
  server::ServerOptions settings = command.server;
  // What is wrong with an option should not wait for a download, or for the first request.
  try {
    checked(settings.loading);
    const server::AccessPolicy access(settings.access, settings.http.host);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  choose_devices(settings.loading.parallel_config, profile_folder());
  settings.loading.chat_template = read_chat_template({.chat_template_file = command.chat_template_file});

  server::Server server(settings);
  if (const std::string& model = settings.loading.model; !model.empty()) {
    server.load_main_model(hub::resolve_model(model, {make_progress_bar(options)}));
  }
  const std::string url = server.listen();
  print_note("listening on " + url);
  if (options.json) print_json({{"url", url}});
  server.run();
}

}  // namespace triga::cli
