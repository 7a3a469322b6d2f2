// HTTP as the rest of the server sees it, with no type of a library.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace triga::server {

class WebSocketHandler;

using HttpHeaders = std::map<std::string, std::string, std::less<>>;

struct HttpRequest {
  std::string method;   // HEAD comes as GET, and the body of its response is left out
  std::string path;     // percent-decoded, and without the query
  HttpHeaders headers;  // names are in lower case; the values of a repeated one are joined by ", "
  std::string body;

  std::optional<std::string_view> header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::nullopt : std::optional<std::string_view>(found->second);
  }
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  HttpHeaders headers;
};

// The way to answer one request. Any thread may call it, and nothing waits for the client. Whatever follows
// the end of the answer is dropped. If it dies without an answer, the client gets a 500.
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  // Ends the answer. If events have begun, the response's body becomes the last of them.
  virtual void respond(HttpResponse response) = 0;

  // Server-sent events, of one line each.
  virtual void begin_events() = 0;
  virtual void send_event(std::string data) = 0;

  // Runs a short task on the I/O thread, in order.
  virtual void post(std::function<void()> task) = 0;

  // Whether the client has gone, or has been sent an error.
  virtual bool abandoned() const = 0;
  // `action` runs when that comes to be so, or now if it is.
  virtual void when_abandoned(std::function<void()> action) = 0;
};

// Called on the I/O thread, which every connection waits for.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Before the body is read. It refuses by throwing. What it puts in `headers` goes with any response.
  virtual void screen(const HttpRequest& request, HttpHeaders& headers) = 0;
  virtual void handle(HttpRequest request, std::shared_ptr<HttpExchange> exchange) = 0;
  // In place of handle(), for a request that asks for a WebSocket. It refuses by throwing.
  virtual WebSocketHandler& websocket_handler(const HttpRequest& request) = 0;
  // Once for each request. `path` is empty if none could be read; the status is 499 if the client left.
  virtual void record(std::string_view path, int status) = 0;
};

}  // namespace triga::server
