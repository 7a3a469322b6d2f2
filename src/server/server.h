// The OpenAI-compatible server. docs/server.md is its manual.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "server/server_options.h"

namespace triga::server {

class Server {
 public:
  // Takes its address, and accepts nothing yet.
  explicit Server(const ServerOptions& options);
  ~Server();

  // `path` is what options.loading.model has been resolved to.
  void load_main_model(const std::filesystem::path& path);

  // Clients may connect from now on. Returns the URL.
  std::string listen();
  // Serves them, until SIGTERM or SIGINT.
  void run();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga::server
