// For the HTTP server's own sources alone, as Boost's headers are slow to compile.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/log.h"
#include "server/http.h"
#include "server/limits.h"
#include "server/quota.h"
#include "server/server_options.h"

namespace triga::server {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Socket = tcp::socket::rebind_executor<asio::io_context::executor_type>::other;

constexpr auto kNever = Clock::time_point::max();
// Closing a socket with unread input resets it, and the client may lose the response. So it is drained first.
constexpr double kLingerSeconds = 3;

inline Clock::time_point after(double seconds, Clock::time_point start = Clock::now()) {
  return start + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

// A client's socket, whichever protocol it speaks. Only the I/O thread calls it.
class Link {
 public:
  virtual ~Link() = default;

  virtual bool is_open() const = 0;
  // It is only saying its last words, and no longer counts against the limit.
  virtual bool is_leaving() const = 0;
  // Since when it has failed to bring a request's header.
  virtual Clock::time_point waiting_since() const = 0;

  virtual void check_deadline(Clock::time_point now) = 0;
  virtual void close_after_this_request() = 0;
  virtual void interrupt() = 0;
  virtual void close() = 0;

  // A failure here, such as memory running out, costs this client alone.
  void guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (const std::exception& error) {
      log_warning("dropped a connection: {}", error.what());
      close();
    }
  }
};

// What the connections of one server have in common.
struct Site {
  const HttpOptions options;
  HttpHandler& handler;
  Quota body_bytes{kMaxHeldBodyBytes};
  uint64_t websockets_opened = 0;
  asio::io_context io{1};                    // after the above, as its pending work holds links
  std::vector<std::shared_ptr<Link>> links;  // oldest first
};

}  // namespace triga::server
