// HTTP to a running server.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace triga::cli {

struct ServerAddress {
  std::string url;  // with no slash at its end
  std::optional<std::string> api_key;
};

// Takes "host:port" too, and a URL that ends in /v1 as OpenAI's clients want it.
std::string normalized_server_url(std::string_view url);

struct ServerCall {
  std::string path;
  std::optional<std::string> json_body;  // empty for a GET
  long timeout_ms = 0;                   // of the whole call; 0 is none
  // Gets each line of an event stream. Any other body is returned.
  std::function<void(std::string_view)> on_line;
  std::function<bool()> cancelled;  // asked several times a second
};

struct ServerReply {
  long status = 0;  // 0 if it was cancelled
  std::string body;
};

// Throws kNetwork if the connection fails. It follows no redirect, so the key goes nowhere else.
ServerReply call_server(const ServerAddress& server, const ServerCall& call);

}  // namespace triga::cli
