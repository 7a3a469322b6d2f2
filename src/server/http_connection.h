// For the HTTP server's own sources alone, as Boost's headers are slow to compile.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "server/api_error.h"
#include "server/http_server.h"
#include "server/limits.h"
#include "server/quota.h"

namespace triga::server {

namespace asio = boost::asio;
namespace http = boost::beast::http;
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

class Exchange;

// What the connections of one server have in common.
struct Site {
  const HttpOptions options;
  HttpHandler& handler;
  Quota body_bytes{kMaxHeldBodyBytes};
  asio::io_context io{1};  // last, as its pending work holds connections
};

// One client's requests, one after another. A read is always pending, so a client that leaves is seen at
// once.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, Socket socket)
      : site_(site), socket_(std::move(socket)), body_share_(site.body_bytes) {}

  void start();
  void turn_away(const ApiError& error);

  bool is_open() const { return socket_.is_open(); }
  bool is_leaving() const { return !keep_alive_ && phase_ >= Phase::kAnswered; }
  bool is_answering(uint64_t request_number) const {
    return request_number == request_number_ && (phase_ == Phase::kHandling || phase_ == Phase::kStreaming);
  }
  // Since when it has failed to bring a request's header.
  Clock::time_point waiting_since() const { return phase_ <= Phase::kHeader ? waiting_since_ : kNever; }

  void check_deadline(Clock::time_point now);
  void close_after_this_request();
  void interrupt();
  void close();

  // A failure here, such as memory running out, costs this client alone.
  void guarded(const std::function<void()>& action);

  void respond(HttpResponse response);
  void begin_events();
  void send_event(std::string_view data);

 private:
  enum class Phase { kIdle, kHeader, kBody, kHandling, kStreaming, kAnswered, kClosing };

  bool has_open_request() const { return phase_ > Phase::kIdle && phase_ < Phase::kAnswered; }

  void abandon_exchange();
  void record(int status);
  void await_request(double patience);
  void read();
  void received(size_t size);
  void input_ended();
  void parse();
  bool parse_some();  // false if it needs more input
  void check_parse(error_code error) const;
  void take_header();
  void hand_over();

  std::string head(int status, HttpHeaders headers);
  void write(std::string bytes);
  void write_some();
  void wrote(size_t size);

  Site& site_;
  Socket socket_;
  Phase phase_ = Phase::kIdle;
  bool keep_alive_ = true;
  bool has_input_ = true;
  Clock::time_point deadline_ = kNever;
  Clock::time_point waiting_since_;

  std::array<char, 16 * kKiB> incoming_;
  std::string unparsed_;
  std::string sending_;  // a write is pending unless this is empty
  size_t sent_ = 0;      // of sending_
  std::string unsent_;   // what comes after it

  // Of the current request:
  uint64_t request_number_ = 0;
  Clock::time_point request_start_;
  std::optional<http::request_parser<http::string_body>> parser_;
  size_t header_bytes_ = 0;
  Quota::Share body_share_;
  HttpRequest request_;  // without its body
  HttpHeaders shared_headers_;
  bool wants_body_ = true;
  bool is_chunked_ = true;  // HTTP/1.0 has no chunks: its stream ends when the connection does
  std::weak_ptr<Exchange> exchange_;
};

}  // namespace triga::server
