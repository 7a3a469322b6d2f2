// Sockets, HTTP/1.1 and WebSockets, on one thread. Only its source includes Boost.
#pragma once

#include <memory>
#include <string>

#include "server/http.h"
#include "server/server_options.h"

namespace triga::server {

// It outlives every exchange that it hands out.
class HttpServer {
 public:
  // Takes the address, so that a port in use shows early. Connections are refused until listen().
  HttpServer(const HttpOptions& options, HttpHandler& handler);
  ~HttpServer();

  bool is_loopback() const;
  std::string url() const;

  // From here on, SIGTERM and SIGINT are for run() to act on.
  void listen();
  // Returns after a signal, once the requests in progress have ended. Past the grace time, or at a second
  // signal, they end with a 503.
  void run();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga::server
