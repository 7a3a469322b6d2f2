#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "triga/options.h"

namespace triga::server {

// Times are seconds.
struct HttpOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 8080;  // 0 picks a free one
  size_t max_connections = 512;
  double client_timeout = 30;  // to send a request, or to take more of a reply
  double grace = 10;           // for the requests in progress, after SIGTERM or SIGINT
};

// "*" in a list allows all.
struct AccessOptions {
  std::optional<std::string> api_key;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;
};

struct ServerOptions {
  HttpOptions http;
  AccessOptions access;
  // For every model. Its `model`, unless empty, is loaded at the start and stays.
  LLMOptions loading;
  size_t max_queue = 256;    // requests in progress, running or waiting
  size_t memory_budget = 0;  // bytes for all models; by default 80% of what is available
};

}  // namespace triga::server
