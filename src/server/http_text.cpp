#include "server/http_text.h"

#include <charconv>
#include <cstdint>

#include <fmt/core.h>

#include "base/spelling.h"

namespace triga::server {

std::string response_head(int status, std::string_view reason, const HttpHeaders& headers) {
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", status, reason);
  for (const auto& [name, value] : headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

std::string event_text(std::string_view data) { return fmt::format("data: {}\n\n", data); }

std::string chunk_text(std::string_view bytes) { return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes); }

std::string path_of_target(std::string_view target) {
  target = target.substr(0, target.find('?'));
  std::string path;
  for (size_t i = 0; i < target.size(); ++i) {
    const char* digits = target.data() + i + 1;
    uint8_t byte = 0;
    if (target[i] == '%' && i + 2 < target.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      path += static_cast<char>(byte);
      i += 2;
    } else {
      path += target[i];
    }
  }
  return path;
}

bool asks_for_websocket(const HttpRequest& request) {
  return request.method == "GET" && to_lower(request.header("upgrade").value_or("")) == "websocket";
}

}  // namespace triga::server
