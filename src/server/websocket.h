// A WebSocket as the rest of the server sees it: the server speaks first, and then each binary message has
// one reply, in order. A refusal is the only text.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "server/api_error.h"

namespace triga::server {

// A client's message, and the way to answer it. Any thread may call it, and nothing waits for the client. If
// it dies without an answer, the client gets an error.
class WebSocketExchange {
 public:
  virtual ~WebSocketExchange() = default;

  // The same for all the messages of a connection, and for no others.
  virtual uint64_t client() const = 0;
  virtual std::string_view message() const = 0;
  // Whether it is too late to answer.
  virtual bool abandoned() const = 0;

  virtual void respond(std::string reply) = 0;
  virtual void refuse(const ApiError& error) = 0;
  // For a client that does not speak the protocol: its connection ends after the refusal.
  virtual void dismiss(const ApiError& error) = 0;
};

// Called on the I/O thread, which every connection waits for.
class WebSocketHandler {
 public:
  virtual ~WebSocketHandler() = default;

  virtual std::string greeting() const = 0;
  virtual void handle(std::shared_ptr<WebSocketExchange> exchange) = 0;
  // Once for each message: "ok", an error's code, or "client_left".
  virtual void record(std::string_view outcome) = 0;
};

}  // namespace triga::server
