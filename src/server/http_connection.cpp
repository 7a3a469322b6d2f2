#include "server/http_connection.h"

#include "base/log.h"
#include "base/spelling.h"
#include "server/http_exchange.h"
#include "server/http_text.h"
#include "server/http_websocket.h"

namespace triga::server {
namespace {

constexpr int kClientLeft = 499;

}  // namespace

void Connection::start() {
  await_request(site_.options.client_timeout);
  read();
}

void Connection::turn_away(const ApiError& error) {
  keep_alive_ = false;
  respond(error.response());
}

void Connection::check_deadline(Clock::time_point now) {
  if (now < deadline_) return;
  if (phase_ != Phase::kHeader && phase_ != Phase::kBody) return close();
  turn_away({408, "request_timeout",
             fmt::format("the request did not arrive within {} s", site_.options.client_timeout)});
}

void Connection::close_after_this_request() {
  keep_alive_ = false;
  if (phase_ == Phase::kIdle) close();
}

void Connection::interrupt() {
  if (has_open_request()) turn_away({503, "server_shutting_down", "the server is shutting down"});
}

void Connection::close() {
  if (has_open_request()) record(kClientLeft);
  phase_ = Phase::kClosing;
  keep_alive_ = false;
  body_share_.give_back();
  error_code ignored;
  socket_.close(ignored);
  abandon_exchange();
}

void Connection::respond(HttpResponse response) {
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

void Connection::begin_events() {
  phase_ = Phase::kStreaming;
  // The last asks a proxy such as nginx not to hold events back.
  HttpHeaders headers = {{"Content-Type", "text/event-stream"}, {"X-Accel-Buffering", "no"}};
  if (is_chunked_) headers["Transfer-Encoding"] = "chunked";
  write(head(200, std::move(headers)));
}

void Connection::send_event(std::string_view data) {
  if (unsent_.size() + sending_.size() - sent_ > kMaxUnsentBytes) {
    log_warning("dropped a client that is more than {} MiB behind its stream", kMaxUnsentBytes / kMiB);
    return close();
  }
  write(is_chunked_ ? chunk_text(event_text(data)) : event_text(data));
}

void Connection::abandon_exchange() {
  if (const auto exchange = exchange_.lock()) exchange->abandon();
}

void Connection::record(int status) {
  log_debug("{} {} {}", request_.method, quote(request_.path), status);
  site_.handler.record(request_.path, status);
}

void Connection::await_request(double patience) {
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

void Connection::read() {
  socket_.async_read_some(
      asio::buffer(incoming_), [self = shared_from_this()](error_code error, size_t size) {
        self->guarded([&] {
          if (error == asio::error::operation_aborted && self->phase_ == Phase::kUpgrading)
            return self->upgrade();
          error ? self->input_ended() : self->received(size);
        });
      });
}

void Connection::received(size_t size) {
  if (!is_open()) return;
  if (phase_ == Phase::kUpgrading) return close();  // it must wait for the answer
  // A client that sends this far ahead of our answers has to ask again on a new connection.
  if (phase_ > Phase::kBody && unparsed_.size() > kMaxHeaderBytes) keep_alive_ = false;
  if (phase_ <= Phase::kBody || keep_alive_) unparsed_.append(incoming_.data(), size);
  parse();
  phase_ == Phase::kUpgrading ? upgrade() : read();
}

// A client may shut its side and still read. That looks just like leaving, so only a ready answer goes out.
void Connection::input_ended() {
  keep_alive_ = false;
  has_input_ = false;
  if (phase_ != Phase::kAnswered) close();
}

void Connection::parse() {
  try {
    while (phase_ <= Phase::kBody && !unparsed_.empty() && parse_some()) {
    }
  } catch (...) {
    if (!parser_ || !parser_->is_done()) keep_alive_ = false;
    if (has_open_request()) respond(ApiError::from(std::current_exception()).response());
  }
}

bool Connection::parse_some() {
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

void Connection::check_parse(error_code error) const {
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
  if (error && !needs_more) throw ApiError(400, "invalid_http", "this is not valid HTTP: " + error.message());
}

void Connection::take_header() {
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

void Connection::hand_over() {
  if (asks_for_websocket(request_)) return await_upgrade();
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

void Connection::await_upgrade() {
  websocket_handler_ = &site_.handler.websocket_handler(request_);
  if (!keep_alive_ || !wants_body_ || !unparsed_.empty() || !sending_.empty()) {
    throw ApiError(400, "invalid_http",
                   "a WebSocket starts with a GET in HTTP/1.1, and with nothing else until that is answered");
  }
  phase_ = Phase::kUpgrading;
}

// Once no read is pending.
void Connection::upgrade() {
  if (!keep_alive_) return interrupt();
  phase_ = Phase::kClosing;
  start_websocket(site_, std::move(socket_), request_, *websocket_handler_);
}

std::string Connection::head(int status, HttpHeaders headers) {
  headers.merge(shared_headers_);
  headers["Cache-Control"] = "no-store";
  headers["X-Content-Type-Options"] = "nosniff";
  if (!keep_alive_) headers["Connection"] = "close";
  return response_head(status, http::obsolete_reason(static_cast<http::status>(status)), headers);
}

void Connection::write(std::string bytes) {
  if (!sending_.empty()) {
    unsent_ += bytes;
    return;
  }
  sending_ = std::move(bytes);
  write_some();
}

void Connection::write_some() {
  if (phase_ > Phase::kBody) deadline_ = after(site_.options.client_timeout);
  socket_.async_write_some(asio::buffer(sending_) + sent_,
                           [self = shared_from_this()](error_code error, size_t size) {
                             self->guarded([&] { error ? self->close() : self->wrote(size); });
                           });
}

void Connection::wrote(size_t size) {
  if (!is_open()) return;
  sent_ += size;
  if (sent_ == sending_.size()) {
    sending_ = std::exchange(unsent_, {});
    if (sending_.empty()) sending_.shrink_to_fit();  // a reply may be large, and the connection idle for long
    sent_ = 0;
  }
  if (!sending_.empty()) return write_some();
  if (phase_ == Phase::kHandling || phase_ == Phase::kStreaming) deadline_ = kNever;
  if (phase_ != Phase::kAnswered) return;
  if (keep_alive_) {
    await_request(kPatienceInTimeouts * site_.options.client_timeout);
    parse();
    if (phase_ == Phase::kUpgrading) socket_.cancel();  // the read that is pending
    return;
  }
  if (!has_input_) return close();
  phase_ = Phase::kClosing;
  deadline_ = after(kLingerSeconds);
  error_code ignored;
  socket_.shutdown(Socket::shutdown_send, ignored);
}

}  // namespace triga::server
