#include "server/http_exchange.h"

#include <boost/asio/dispatch.hpp>

#include "base/log.h"

namespace triga::server {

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

}  // namespace triga::server
