#include "server/http_server.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <mutex>
#include <utility>
#include <vector>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/log.h"
#include "base/spelling.h"
#include "platform/sockets.h"
#include "server/api_error.h"
#include "server/http_text.h"
#include "server/limits.h"
#include "server/quota.h"

namespace triga::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Socket = tcp::socket::rebind_executor<asio::io_context::executor_type>::other;

constexpr int kClientLeft = 499;
constexpr auto kNever = Clock::time_point::max();
constexpr double kTickSeconds = 0.25;  // how often deadlines are looked at
// Closing a socket with unread input resets it, and the client may lose the response. So it is drained first.
constexpr double kLingerSeconds = 3;
constexpr size_t kMaxLingering = 128;
// A connection that has brought no request for this long gives way to a new one when there is no room.
constexpr double kStaleSeconds = 1;

Clock::time_point after(double seconds, Clock::time_point start = Clock::now()) {
  return start + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

class Connection;

// What the connections of one server have in common.
struct Site {
  const HttpOptions options;
  HttpHandler& handler;
  Quota body_bytes{kMaxHeldBodyBytes};
  asio::io_context io{1};  // last, as its pending work holds connections
};

// Carries calls from any thread to a connection, for as long as that is answering the same request.
class Exchange final : public HttpExchange {
 public:
  Exchange(asio::io_context& io, std::weak_ptr<Connection> connection, uint64_t request_number)
      : io_(io), connection_(std::move(connection)), request_number_(request_number) {}
  ~Exchange() override;

  void respond(HttpResponse response) override;
  void begin_events() override;
  void send_event(std::string data) override;
  void post(std::function<void()> task) override;

  bool abandoned() const override { return abandoned_; }

  void when_abandoned(std::function<void()> action) override {
    std::unique_lock lock(mutex_);
    if (!abandoned_) {
      when_abandoned_ = std::move(action);
      return;
    }
    lock.unlock();
    action();
  }

  void abandon() {
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    const std::function<void()> action = std::exchange(when_abandoned_, nullptr);
    lock.unlock();
    if (action) action();
  }

 private:
  void deliver(std::function<void(Connection&)> action);

  asio::io_context& io_;
  const std::weak_ptr<Connection> connection_;  // locked only on the I/O thread
  const uint64_t request_number_;
  std::atomic<bool> answered_ = false;
  std::atomic<bool> abandoned_ = false;
  std::mutex mutex_;
  std::function<void()> when_abandoned_;
};

// One client's requests, one after another. A read is always pending, so a client that leaves is seen at
// once.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, Socket socket)
      : site_(site), socket_(std::move(socket)), body_share_(site.body_bytes) {}

  void start() {
    await_request(site_.options.client_timeout);
    read();
  }

  void turn_away(const ApiError& error) {
    keep_alive_ = false;
    respond(error.response());
  }

  bool is_open() const { return socket_.is_open(); }
  bool is_leaving() const { return !keep_alive_ && phase_ >= Phase::kAnswered; }
  bool is_answering(uint64_t request_number) const {
    return request_number == request_number_ && (phase_ == Phase::kHandling || phase_ == Phase::kStreaming);
  }
  // Since when it has failed to bring a request's header.
  Clock::time_point waiting_since() const { return phase_ <= Phase::kHeader ? waiting_since_ : kNever; }

  void check_deadline(Clock::time_point now) {
    if (now < deadline_) return;
    if (phase_ != Phase::kHeader && phase_ != Phase::kBody) return close();
    turn_away({408, "request_timeout",
               fmt::format("the request did not arrive within {} s", site_.options.client_timeout)});
  }

  void close_after_this_request() {
    keep_alive_ = false;
    if (phase_ == Phase::kIdle) close();
  }

  void interrupt() {
    if (has_open_request()) turn_away({503, "server_shutting_down", "the server is shutting down"});
  }

  void close() {
    if (has_open_request()) record(kClientLeft);
    phase_ = Phase::kClosing;
    keep_alive_ = false;
    body_share_.give_back();
    error_code ignored;
    socket_.close(ignored);
    abandon_exchange();
  }

  // A failure here, such as memory running out, costs this client alone.
  void guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (const std::exception& error) {
      log_warning("dropped a connection: {}", error.what());
      close();
    }
  }

  void respond(HttpResponse response) {
    const bool ends_stream = phase_ == Phase::kStreaming;
    record(response.status);
    phase_ = Phase::kAnswered;
    parser_.reset();
    body_share_.give_back();
    if (response.status >= 400) abandon_exchange();
    if (ends_stream) {
      const std::string event = event_text(response.body);
      return write(is_chunked_ ? chunk_text(event) + chunk_text("") : event);
    }
    if (response.status != 204) {
      response.headers["Content-Type"] = response.content_type;
      response.headers["Content-Length"] = std::to_string(response.body.size());
    }
    write(head(response.status, std::move(response.headers)) + (wants_body_ ? response.body : ""));
  }

  void begin_events() {
    phase_ = Phase::kStreaming;
    // The last asks a proxy such as nginx not to hold events back.
    HttpHeaders headers = {{"Content-Type", "text/event-stream"}, {"X-Accel-Buffering", "no"}};
    if (is_chunked_) headers["Transfer-Encoding"] = "chunked";
    write(head(200, std::move(headers)));
  }

  void send_event(std::string_view data) {
    if (unsent_.size() + sending_.size() - sent_ > kMaxUnsentBytes) {
      log_warning("dropped a client that is more than {} MiB behind its stream", kMaxUnsentBytes / kMiB);
      return close();
    }
    write(is_chunked_ ? chunk_text(event_text(data)) : event_text(data));
  }

 private:
  enum class Phase { kIdle, kHeader, kBody, kHandling, kStreaming, kAnswered, kClosing };

  bool has_open_request() const { return phase_ > Phase::kIdle && phase_ < Phase::kAnswered; }

  void abandon_exchange() {
    if (const auto exchange = exchange_.lock()) exchange->abandon();
  }

  void record(int status) {
    log_debug("{} {} {}", request_.method, quote(request_.path), status);
    site_.handler.record(request_.path, status);
  }

  void await_request(double patience) {
    phase_ = Phase::kIdle;
    waiting_since_ = Clock::now();
    deadline_ = after(patience);
    ++request_number_;
    request_ = {};
    shared_headers_.clear();
    exchange_.reset();
    header_bytes_ = 0;
    wants_body_ = true;
  }

  void read() {
    socket_.async_read_some(asio::buffer(incoming_),
                            [self = shared_from_this()](error_code error, size_t size) {
                              self->guarded([&] { error ? self->input_ended() : self->received(size); });
                            });
  }

  void received(size_t size) {
    if (!is_open()) return;
    // A client that sends this far ahead of our answers has to ask again on a new connection.
    if (phase_ > Phase::kBody && unparsed_.size() > kMaxHeaderBytes) keep_alive_ = false;
    if (phase_ <= Phase::kBody || keep_alive_) unparsed_.append(incoming_.data(), size);
    parse();
    read();
  }

  // A client may shut its side and still read. That looks just like leaving, so only a ready answer goes out.
  void input_ended() {
    keep_alive_ = false;
    has_input_ = false;
    if (phase_ != Phase::kAnswered) close();
  }

  void parse() {
    try {
      while (phase_ <= Phase::kBody && !unparsed_.empty() && parse_some()) {
      }
    } catch (...) {
      if (!parser_ || !parser_->is_done()) keep_alive_ = false;
      if (has_open_request()) respond(ApiError::from(std::current_exception()).response());
    }
  }

  // False if it needs more input.
  bool parse_some() {
    if (phase_ == Phase::kIdle) {
      phase_ = Phase::kHeader;
      request_start_ = Clock::now();
      parser_.emplace();
      parser_->header_limit(kMaxHeaderBytes);
      parser_->body_limit(kMaxBodyBytes);
    }
    error_code error;
    const size_t used = parser_->put(asio::buffer(unparsed_), error);
    unparsed_.erase(0, used);
    if (phase_ == Phase::kHeader) header_bytes_ += used;
    check_parse(error);

    if (phase_ == Phase::kHeader && parser_->is_header_done()) take_header();
    const size_t body_size = parser_->get().body().size();
    if (!body_share_.take(body_size - body_share_.size())) {
      throw ApiError(
          429, "server_busy",
          fmt::format("the requests in progress hold the limit of {} MiB", kMaxHeldBodyBytes / kMiB));
    }
    deadline_ =
        after(site_.options.client_timeout + body_size / double{kLeastBodyBytesPerSecond}, request_start_);
    if (parser_->is_done()) hand_over();
    return !error;
  }

  void check_parse(error_code error) const {
    if (error == http::error::body_limit) {
      throw ApiError(413, "request_too_large",
                     fmt::format("the body is larger than the limit of {} MiB", kMaxBodyBytes / kMiB));
    }
    // The parser limits neither a header that comes in pieces, nor a chunk's extensions and trailer.
    const bool needs_more = error == http::error::need_more;
    if (error == http::error::header_limit || header_bytes_ > kMaxHeaderBytes ||
        (needs_more && unparsed_.size() > kMaxHeaderBytes)) {
      throw ApiError(400, "header_too_large",
                     fmt::format("the header is larger than the limit of {} KiB", kMaxHeaderBytes / kKiB));
    }
    if (error && !needs_more)
      throw ApiError(400, "invalid_http", "this is not valid HTTP: " + error.message());
  }

  void take_header() {
    const auto& message = parser_->get();
    wants_body_ = message.method() != http::verb::head;
    is_chunked_ = message.version() >= 11;
    keep_alive_ = keep_alive_ && is_chunked_ && message.keep_alive();
    request_.method = wants_body_ ? std::string(message.method_string()) : "GET";
    request_.path = path_of_target(message.target());
    for (const auto& field : message) {
      const auto [entry, is_new] = request_.headers.try_emplace(to_lower(field.name_string()));
      entry->second.append(is_new ? "" : ", ").append(field.value());
    }
    // The parser would take such a body for the next request.
    if (to_lower(request_.header("transfer-encoding").value_or("chunked")) != "chunked") {
      keep_alive_ = false;
      throw ApiError(400, "invalid_http", "the only Transfer-Encoding that is supported is chunked");
    }
    site_.handler.screen(request_, shared_headers_);
    if (is_chunked_ && to_lower(request_.header("expect").value_or("")) == "100-continue") {
      write(response_head(100, "Continue", {}));
    }
    phase_ = Phase::kBody;
    parser_->eager(true);
  }

  void hand_over() {
    phase_ = Phase::kHandling;
    if (sending_.empty()) deadline_ = kNever;
    HttpRequest request = request_;
    request.body = std::move(parser_->get().body());
    const auto exchange = std::make_shared<Exchange>(site_.io, weak_from_this(), request_number_);
    exchange_ = exchange;
    try {
      site_.handler.handle(std::move(request), exchange);
    } catch (...) {
      exchange->respond(ApiError::from(std::current_exception()).response());
    }
  }

  std::string head(int status, HttpHeaders headers) {
    headers.merge(shared_headers_);
    headers["Cache-Control"] = "no-store";
    headers["X-Content-Type-Options"] = "nosniff";
    if (!keep_alive_) headers["Connection"] = "close";
    return response_head(status, http::obsolete_reason(static_cast<http::status>(status)), headers);
  }

  void write(std::string bytes) {
    if (!sending_.empty()) {
      unsent_ += bytes;
      return;
    }
    sending_ = std::move(bytes);
    write_some();
  }

  void write_some() {
    if (phase_ > Phase::kBody) deadline_ = after(site_.options.client_timeout);
    socket_.async_write_some(asio::buffer(sending_) + sent_,
                             [self = shared_from_this()](error_code error, size_t size) {
                               self->guarded([&] { error ? self->close() : self->wrote(size); });
                             });
  }

  void wrote(size_t size) {
    if (!is_open()) return;
    sent_ += size;
    if (sent_ == sending_.size()) {
      sending_ = std::exchange(unsent_, {});
      if (sending_.empty())
        sending_.shrink_to_fit();  // a reply may be large, and the connection idle for long
      sent_ = 0;
    }
    if (!sending_.empty()) return write_some();
    if (phase_ == Phase::kHandling || phase_ == Phase::kStreaming) deadline_ = kNever;
    if (phase_ != Phase::kAnswered) return;
    if (keep_alive_) {
      await_request(kPatienceInTimeouts * site_.options.client_timeout);
      return parse();
    }
    if (!has_input_) return close();
    phase_ = Phase::kClosing;
    deadline_ = after(kLingerSeconds);
    error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
  }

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

Exchange::~Exchange() {
  if (answered_ || abandoned_) return;
  try {
    respond(ApiError(500, "internal_error", "the request was dropped").response());
  } catch (const std::exception& error) {
    log_warning("a request was left without an answer: {}", error.what());
  }
}

void Exchange::deliver(std::function<void(Connection&)> action) {
  asio::dispatch(io_, [weak = connection_, number = request_number_, action = std::move(action)] {
    const auto connection = weak.lock();
    if (connection && connection->is_answering(number)) connection->guarded([&] { action(*connection); });
  });
}

void Exchange::respond(HttpResponse response) {
  answered_ = true;
  deliver([response = std::move(response)](Connection& to) mutable { to.respond(std::move(response)); });
}

void Exchange::begin_events() { deliver(&Connection::begin_events); }

void Exchange::send_event(std::string data) {
  deliver([data = std::move(data)](Connection& to) { to.send_event(data); });
}

void Exchange::post(std::function<void()> task) {
  deliver([task = std::move(task)](Connection&) { task(); });
}

}  // namespace

class HttpServer::Impl {
 public:
  Impl(const HttpOptions& options, HttpHandler& handler) : site_{options, handler} {
    const tcp::endpoint wanted(find_address(options.host), options.port);
    error_code error;
    acceptor_.open(wanted.protocol(), error);
    if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor_.bind(wanted, error);
    check_address(error);
    endpoint_ = acceptor_.local_endpoint();
  }

  const tcp::endpoint& endpoint() const { return endpoint_; }

  void listen() {
    error_code error;
    acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    check_address(error);
    signals_.add(SIGTERM);
    signals_.add(SIGINT);
    std::signal(SIGPIPE, SIG_IGN);  // the reader of the log may go away
  }

  void run() {
    accept();
    await_signal();
    site_.io.run();
    for (const auto& connection : connections_) connection->close();
  }

 private:
  asio::ip::address find_address(const std::string& host) {
    error_code error;
    asio::ip::address address = asio::ip::make_address(host, error);
    if (!error) return address;
    const auto found = tcp::resolver(site_.io).resolve(host, "0", error);
    if (error || found.empty())
      fail(ErrorKind::kNetwork, "cannot find the host {}: {}", quote(host), error.message());
    // Most clients try IPv4 first, or alone.
    for (const auto& entry : found) {
      if (entry.endpoint().address().is_v4()) return entry.endpoint().address();
    }
    return found.begin()->endpoint().address();
  }

  void check_address(error_code error) const {
    const HttpOptions& options = site_.options;
    if (error == asio::error::address_in_use) {
      fail(ErrorKind::kNetwork, "port {} of {} is in use. Stop what listens there, or give another --port.",
           options.port, options.host);
    }
    if (error) {
      fail(ErrorKind::kNetwork, "cannot listen on port {} of {}: {}", options.port, options.host,
           error.message());
    }
  }

  void accept() {
    accepting_ = true;
    acceptor_.async_accept(site_.io.get_executor(), [this](error_code error, Socket socket) {
      accepting_ = false;
      if (!acceptor_.is_open()) return;
      keep_ticking();
      // Such as running out of descriptors. The next tick tries again.
      if (error) return log_warning("cannot accept a connection: {}", error.message());
      try {
        admit(std::move(socket));
      } catch (const std::exception& failure) {
        log_warning("dropped a connection: {}", failure.what());
      }
      accept();
    });
  }

  void admit(Socket socket) {
    forget_closed();
    const size_t limit = site_.options.max_connections;
    const size_t leaving = std::ranges::count_if(connections_, &Connection::is_leaving);
    const bool has_room = connections_.size() - leaving < limit || close_stalest();
    if (leaving >= kMaxLingering) (*std::ranges::find_if(connections_, &Connection::is_leaving))->close();

    tune_client_socket(socket.native_handle());
    Connection& connection =
        *connections_.emplace_back(std::make_shared<Connection>(site_, std::move(socket)));
    connection.start();
    if (!has_room) {
      connection.turn_away(
          {429, "too_many_connections", fmt::format("the server has its limit of {} connections", limit)});
    }
  }

  bool close_stalest() {
    Connection& stalest = **std::ranges::min_element(connections_, {}, &Connection::waiting_since);
    if (stalest.waiting_since() > after(-kStaleSeconds)) return false;
    stalest.close();
    return true;
  }

  void forget_closed() {
    std::erase_if(connections_, [](const auto& connection) { return !connection->is_open(); });
  }

  // One timer for all deadlines, so that a token costs no timer, and an idle server never wakes.
  void keep_ticking() {
    if (std::exchange(ticking_, true)) return;
    timer_.expires_at(after(acceptor_.is_open() ? kTickSeconds : kTickSeconds / 10));
    timer_.async_wait([this](error_code) {
      ticking_ = false;
      tick(Clock::now());
    });
  }

  void tick(Clock::time_point now) {
    for (const auto& connection : connections_) {
      connection->guarded(
          [&] { now < grace_end_ ? connection->check_deadline(now) : connection->interrupt(); });
    }
    forget_closed();
    if (acceptor_.is_open()) {
      if (!accepting_) accept();
    } else if (connections_.empty() || now > after(kLingerSeconds, grace_end_)) {
      return site_.io.stop();
    }
    if (!connections_.empty()) keep_ticking();
  }

  void await_signal() {
    signals_.async_wait([this](error_code, int) {
      grace_end_ = after(acceptor_.is_open() ? site_.options.grace : 0);
      if (acceptor_.is_open()) {
        error_code ignored;
        acceptor_.close(ignored);
        for (const auto& connection : connections_) connection->close_after_this_request();
        log_info("stopping: requests in progress have {} s to finish", site_.options.grace);
      }
      keep_ticking();
      await_signal();
    });
  }

  Site site_;
  tcp::acceptor acceptor_{site_.io};
  tcp::endpoint endpoint_;
  asio::signal_set signals_{site_.io};
  asio::steady_timer timer_{site_.io};
  std::vector<std::shared_ptr<Connection>> connections_;  // oldest first
  bool accepting_ = false;
  bool ticking_ = false;
  Clock::time_point grace_end_ = kNever;
};

HttpServer::HttpServer(const HttpOptions& options, HttpHandler& handler)
    : impl_(std::make_unique<Impl>(options, handler)) {}
HttpServer::~HttpServer() = default;

bool HttpServer::is_loopback() const { return impl_->endpoint().address().is_loopback(); }

std::string HttpServer::url() const {
  const asio::ip::address address = impl_->endpoint().address();
  const std::string host = address.is_v6() ? '[' + address.to_string() + ']' : address.to_string();
  return fmt::format("http://{}:{}", host, impl_->endpoint().port());
}

void HttpServer::listen() { impl_->listen(); }
void HttpServer::run() { impl_->run(); }

}  // namespace triga::server
