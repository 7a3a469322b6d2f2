#include "server/http_server.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/log.h"
#include "platform/sockets.h"
#include "server/http_connection.h"

namespace triga::server {
namespace {

constexpr double kTickSeconds = 0.25;  // how often deadlines are looked at
constexpr size_t kMaxLingering = 128;
// A connection that has brought no request for this long gives way to a new one when there is no room.
constexpr double kStaleSeconds = 1;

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
#ifdef SIGPIPE
    std::signal(SIGPIPE, SIG_IGN);  // the reader of the log may go away
#endif
  }

  void run() {
    accept();
    await_signal();
    site_.io.run();
    for (const auto& connection : site_.links) connection->close();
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
    const size_t leaving = std::ranges::count_if(site_.links, &Link::is_leaving);
    const bool has_room = site_.links.size() - leaving < limit || close_stalest();
    if (leaving >= kMaxLingering) (*std::ranges::find_if(site_.links, &Link::is_leaving))->close();

    tune_client_socket(socket.native_handle());
    const auto connection = std::make_shared<Connection>(site_, std::move(socket));
    site_.links.push_back(connection);
    connection->start();
    if (!has_room) {
      connection->turn_away(
          {429, "too_many_connections", fmt::format("the server has its limit of {} connections", limit)});
    }
  }

  bool close_stalest() {
    Link& stalest = **std::ranges::min_element(site_.links, {}, &Link::waiting_since);
    if (stalest.waiting_since() > after(-kStaleSeconds)) return false;
    stalest.close();
    return true;
  }

  void forget_closed() {
    std::erase_if(site_.links, [](const auto& connection) { return !connection->is_open(); });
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
    for (const auto& connection : site_.links) {
      connection->guarded(
          [&] { now < grace_end_ ? connection->check_deadline(now) : connection->interrupt(); });
    }
    forget_closed();
    if (acceptor_.is_open()) {
      if (!accepting_) accept();
    } else if (site_.links.empty() || now > after(kLingerSeconds, grace_end_)) {
      return site_.io.stop();
    }
    if (!site_.links.empty()) keep_ticking();
  }

  void await_signal() {
    signals_.async_wait([this](error_code, int) {
      grace_end_ = after(acceptor_.is_open() ? site_.options.grace : 0);
      if (acceptor_.is_open()) {
        error_code ignored;
        acceptor_.close(ignored);
        for (const auto& link : site_.links) link->guarded([&] { link->close_after_this_request(); });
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
