#include "server/http_websocket.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <optional>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/utf8.h"

namespace triga::server {
namespace {

namespace websocket = boost::beast::websocket;

struct SocketReply {
  std::string bytes;
  std::string_view outcome = "ok";                             // a literal
  websocket::close_code ending = websocket::close_code::none;  // of the connection, after this reply

  bool is_refusal() const { return outcome != "ok"; }
};

SocketReply refusal_reply(const ApiError& error, websocket::close_code ending = websocket::close_code::none) {
  // A client would drop the connection for any other text.
  return {replace_invalid_utf8(fmt::format("{}: {}", error.code(), error.what())), error.code(), ending};
}

SocketReply shutdown_reply() {
  return refusal_reply({503, "server_shutting_down", "the server is shutting down"});
}

// A message, and its part of what all requests may hold.
struct HeldMessage {
  explicit HeldMessage(Quota& all_bytes) : share(all_bytes) {}

  std::string bytes;
  Quota::Share share;
};

// A read is pending until it closes, so pings are answered and a client that leaves is seen at once. Silence
// between messages has no deadline: a robot may stand still for hours.
class WebSocketLink final : public Link, public std::enable_shared_from_this<WebSocketLink> {
 public:
  WebSocketLink(Site& site, Socket socket, WebSocketHandler& handler)
      : site_(site), handler_(handler), stream_(std::move(socket)) {}

  void start(const HttpRequest& request) {
    stream_.auto_fragment(false);
    stream_.read_message_max(0);  // Beast would close without saying why
    stream_.set_option(websocket::stream_base::decorator(
        [&site = site_, path = request.path](websocket::response_type& response) {
          response.set("Server", "triga");
          log_debug("GET {} {}", quote(path), response.result_int());
          site.handler.record(path, response.result_int());
        }));
    websocket::request_type upgrade;
    upgrade.method(boost::beast::http::verb::get);
    for (const char* name : {"host", "connection", "upgrade", "sec-websocket-key", "sec-websocket-version"}) {
      if (const auto value = request.header(name)) upgrade.set(name, *value);
    }
    replies_.emplace_back(SocketReply{handler_.greeting()});
    unsent_bytes_ = replies_.front()->bytes.size();
    begin_writing();
    stream_.async_accept(upgrade, [self = shared_from_this()](error_code error) {
      self->guarded([&] { error ? self->close() : self->accepted(); });
    });
  }

  bool is_open() const override { return stream_.next_layer().is_open(); }
  bool is_leaving() const override { return is_closing_; }
  Clock::time_point waiting_since() const override { return kNever; }

  void check_deadline(Clock::time_point now) override {
    if (now >= write_deadline_) return close();
    if (now < read_deadline_) return;
    forget_message();
    answer(
        await_reply(),
        refusal_reply({408, "request_timeout",
                       fmt::format("the message did not arrive within {} s", site_.options.client_timeout)},
                      websocket::close_code::policy_error));
  }

  void close_after_this_request() override {
    is_stopping_ = true;
    write_next();
  }

  void interrupt() override {
    forget_message();
    takes_messages_ = false;
    *abandoned_ = true;
    const uint64_t end = first_reply_ + replies_.size();
    for (uint64_t number = first_reply_; number < end; ++number) answer(number, shutdown_reply());
    close_after_this_request();
  }

  void close() override {
    end_messages();
    write_deadline_ = kNever;
    error_code ignored;
    stream_.next_layer().close(ignored);
  }

 private:
  class MessageExchange;

  static constexpr size_t kReadBytes = 64 * kKiB;

  void accepted() {
    read();
    wrote();
  }

  void read() {
    stream_.async_read_some(asio::buffer(incoming_),
                            [self = shared_from_this()](error_code error, size_t size) {
                              self->guarded([&] { error ? self->close() : self->received(size); });
                            });
  }

  void received(size_t size) {
    if (is_closing_) return;  // Beast reads the rest
    if (takes_messages_) collect(size);
    if (takes_messages_ && stream_.is_message_done()) finish_message();
    if (!is_closing_) read();
  }

  // The rest of a message that is refused is read all the same: its client listens only once it has sent it.
  void collect(size_t size) {
    if (!is_receiving()) {
      message_start_ = Clock::now();
      message_ = std::make_unique<HeldMessage>(site_.body_bytes);
      message_size_ = 0;
      if (is_stopping_) turn_away(shutdown_reply());
    }
    message_size_ += size;
    const double earned = std::min(message_size_, kMaxBodyBytes) / double{kLeastBodyBytesPerSecond};
    read_deadline_ = after(site_.options.client_timeout + earned, message_start_);
    if (refusal_) return;
    if (stream_.got_text()) {
      turn_away(refusal_reply({400, "invalid_message", "the message is text, and must be binary"},
                              websocket::close_code::unknown_data));
    } else if (message_size_ > kMaxBodyBytes) {
      turn_away(refusal_reply(
          {413, "request_too_large",
           fmt::format("the message is larger than the limit of {} MiB", kMaxBodyBytes / kMiB)}));
    } else if (!message_->share.take(size)) {
      turn_away(refusal_reply(
          {429, "server_busy",
           fmt::format("the requests in progress hold the limit of {} MiB", kMaxHeldBodyBytes / kMiB)}));
    } else {
      message_->bytes.append(incoming_.data(), size);
    }
  }

  bool is_receiving() const { return message_ || refusal_; }

  void turn_away(SocketReply refusal) {
    message_.reset();
    refusal_ = std::move(refusal);
  }

  void forget_message() {
    message_.reset();
    refusal_.reset();
    read_deadline_ = kNever;
  }

  void finish_message();

  uint64_t await_reply() {
    replies_.emplace_back();
    return first_reply_ + replies_.size() - 1;
  }

  // Only the first answer to a message counts.
  void answer(uint64_t number, SocketReply reply) {
    if (is_closing_ || number < first_reply_ || replies_[number - first_reply_]) return;
    handler_.record(reply.outcome);
    if (reply.ending != websocket::close_code::none) {
      takes_messages_ = false;
      forget_message();
    }
    unsent_bytes_ += reply.bytes.size();
    replies_[number - first_reply_] = std::move(reply);
    if (unsent_bytes_ <= kMaxUnsentBytes) return write_next();
    log_warning("dropped a client that is more than {} MiB behind its replies", kMaxUnsentBytes / kMiB);
    close();
  }

  void begin_writing() { write_deadline_ = after(site_.options.client_timeout); }

  void write_next() {
    if (is_closing_ || write_deadline_ != kNever) return;
    if (sending_.ending != websocket::close_code::none) return say_goodbye(sending_.ending, sending_.outcome);
    if (replies_.empty() && is_stopping_ && !is_receiving())
      return say_goodbye(websocket::close_code::going_away, "server_shutting_down");
    if (replies_.empty() || !replies_.front()) return;

    sending_ = std::move(*replies_.front());
    replies_.pop_front();
    ++first_reply_;
    unsent_bytes_ -= sending_.bytes.size();
    begin_writing();
    stream_.text(sending_.is_refusal());
    stream_.async_write(asio::const_buffer(sending_.bytes.data(), sending_.bytes.size()),
                        [self = shared_from_this()](error_code error, size_t) {
                          self->guarded([&] { error ? self->close() : self->wrote(); });
                        });
  }

  void wrote() {
    write_deadline_ = kNever;
    write_next();
  }

  void say_goodbye(websocket::close_code code, std::string_view reason) {
    end_messages();
    write_deadline_ = after(kLingerSeconds);
    stream_.async_close({code, reason}, [self = shared_from_this()](error_code) { self->close(); });
  }

  void end_messages() {
    is_closing_ = true;
    *abandoned_ = true;
    forget_message();
    for (const auto& reply : std::exchange(replies_, {})) {
      if (!reply) handler_.record("client_left");
    }
  }

  Site& site_;
  WebSocketHandler& handler_;
  const uint64_t client_ = ++site_.websockets_opened;
  websocket::stream<Socket, /*deflateSupported=*/false> stream_;
  const std::shared_ptr<std::atomic<bool>> abandoned_ = std::make_shared<std::atomic<bool>>(false);
  bool takes_messages_ = true;
  bool is_stopping_ = false;  // the server is
  bool is_closing_ = false;   // or closed

  // Of the message that is arriving, which is either held or refused:
  std::array<char, kReadBytes> incoming_;
  std::unique_ptr<HeldMessage> message_;
  std::optional<SocketReply> refusal_;
  size_t message_size_ = 0;
  Clock::time_point message_start_;
  Clock::time_point read_deadline_ = kNever;

  std::deque<std::optional<SocketReply>> replies_;  // in the order of their messages; empty until answered
  uint64_t first_reply_ = 0;                        // the number of the front
  size_t unsent_bytes_ = 0;                         // in replies_
  SocketReply sending_;                             // or the last that was sent
  Clock::time_point write_deadline_ = kNever;       // a write is pending unless it is never
};

class WebSocketLink::MessageExchange final : public WebSocketExchange {
 public:
  MessageExchange(WebSocketLink& link, uint64_t number, std::unique_ptr<HeldMessage> message)
      : io_(link.site_.io),
        link_(link.weak_from_this()),
        client_(link.client_),
        number_(number),
        abandoned_(link.abandoned_),
        message_(std::move(message)) {}

  ~MessageExchange() override {
    if (answered_ || abandoned()) return;
    try {
      refuse({500, "internal_error", "the message was dropped"});
    } catch (const std::exception& error) {
      log_warning("a message was left without an answer: {}", error.what());
    }
  }

  uint64_t client() const override { return client_; }
  std::string_view message() const override { return message_->bytes; }
  bool abandoned() const override { return *abandoned_; }

  void respond(std::string reply) override { deliver({std::move(reply)}); }
  void refuse(const ApiError& error) override { deliver(refusal_reply(error)); }
  void dismiss(const ApiError& error) override {
    deliver(refusal_reply(error, websocket::close_code::bad_payload));
  }

 private:
  void deliver(SocketReply reply) {
    message_->share.give_back();  // first, so that a client's next message never finds the room taken
    asio::post(io_, [weak = link_, number = number_, reply = std::move(reply)]() mutable {
      if (const auto link = weak.lock()) link->guarded([&] { link->answer(number, std::move(reply)); });
    });
    answered_ = true;
  }

  asio::io_context& io_;
  const std::weak_ptr<WebSocketLink> link_;  // locked only on the I/O thread
  const uint64_t client_;
  const uint64_t number_;
  const std::shared_ptr<const std::atomic<bool>> abandoned_;
  const std::unique_ptr<HeldMessage> message_;
  std::atomic<bool> answered_ = false;
};

void WebSocketLink::finish_message() {
  std::unique_ptr<HeldMessage> message = std::move(message_);
  std::optional<SocketReply> refusal = std::move(refusal_);
  forget_message();
  const uint64_t number = await_reply();
  if (refusal) return answer(number, std::move(*refusal));
  handler_.handle(std::make_shared<MessageExchange>(*this, number, std::move(message)));
}

}  // namespace

void start_websocket(Site& site, Socket socket, const HttpRequest& request, WebSocketHandler& handler) {
  const auto link = std::make_shared<WebSocketLink>(site, std::move(socket), handler);
  site.links.push_back(link);
  link->guarded([&] { link->start(request); });
}

}  // namespace triga::server
