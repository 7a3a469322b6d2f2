// For the HTTP server's own sources alone, as Boost's headers are slow to compile.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "server/api_error.h"
#include "server/http_site.h"

namespace triga::server {

namespace http = boost::beast::http;

class Exchange;

// One client's requests, one after another. A read is always pending, so a client that leaves is seen at
// once.
class Connection final : public Link, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, Socket socket)
      : site_(site), socket_(std::move(socket)), body_share_(site.body_bytes) {}

  void start();
  void turn_away(const ApiError& error);

  bool is_open() const override { return socket_.is_open(); }
  bool is_leaving() const override { return !keep_alive_ && phase_ >= Phase::kAnswered; }
  bool is_answering(uint64_t request_number) const {
    return request_number == request_number_ && (phase_ == Phase::kHandling || phase_ == Phase::kStreaming);
  }
  Clock::time_point waiting_since() const override {
    return phase_ <= Phase::kHeader ? waiting_since_ : kNever;
  }

  void check_deadline(Clock::time_point now) override;
  void close_after_this_request() override;
  void interrupt() override;
  void close() override;

  void respond(HttpResponse response);
  void begin_events();
  void send_event(std::string_view data);

 private:
  enum class Phase { kIdle, kHeader, kBody, kHandling, kStreaming, kUpgrading, kAnswered, kClosing };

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
  void await_upgrade();
  void upgrade();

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
  WebSocketHandler* websocket_handler_ = nullptr;  // if it asks for an upgrade
};

}  // namespace triga::server
