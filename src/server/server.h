// The server: OpenAI's API for language models, or openpi's for a robot policy. docs/server.md is its manual.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "server/server_options.h"

namespace triga {
class PolicyModel;
}

namespace triga::server {

class Server {
 public:
  // Takes its address, and accepts nothing yet.
  explicit Server(const ServerOptions& options);
  ~Server();

  // `path` is what options.loading.model has been resolved to.
  void load_main_model(const std::filesystem::path& path);
  // In place of that: it then serves this, as options.loading.model, and no language model.
  void set_policy(std::shared_ptr<PolicyModel> policy);

  // Clients may connect from now on. Returns the URL.
  std::string listen();
  // Serves them, until SIGTERM or SIGINT.
  void run();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga::server
