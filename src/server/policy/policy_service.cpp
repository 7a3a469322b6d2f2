#include "server/policy/policy_service.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "server/policy/policy_replies.h"
#include "server/policy/sent_observation.h"

namespace triga::server {
namespace {

constexpr std::string_view kNotMsgpack = "invalid_message";

Packed read_sent_message(std::string_view message) {
  try {
    return read_msgpack(message);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidFile) throw;
    throw ApiError(400, kNotMsgpack, error.what());
  }
}

}  // namespace

PolicyService::PolicyService(std::string name, Policy policy, size_t at_once, Quota& requests,
                             Metrics& metrics)
    : name_(std::move(name)),
      policy_(std::move(policy)),
      metadata_(metadata_message(name_, policy_.info())),
      at_once_(at_once),
      requests_(requests),
      metrics_(metrics),
      workers_(at_once) {}

void PolicyService::handle(std::shared_ptr<WebSocketExchange> exchange) {
  const auto fresh = std::make_shared<Pending>(std::move(exchange), requests_);
  const std::lock_guard lock(mutex_);
  waiting_.remove_if([](const auto& pending) { return pending->exchange->abandoned(); });

  // The newer takes the older's place in the line, or a client that sends often would never be served.
  const auto stale = std::ranges::find(waiting_, fresh->exchange->client(),
                                       [](const auto& pending) { return pending->exchange->client(); });
  if (stale != waiting_.end()) {
    (*stale)->age = {};
    return std::exchange((*stale)->exchange, fresh->exchange)
        ->refuse({429, "stale_observation",
                  "the policy has fallen behind, and dropped this observation for a newer one"});
  }
  if (!fresh->place.take(1)) {
    return fresh->exchange->refuse(
        {429, "queue_full",
         fmt::format("the server has its limit of {} observations in progress", requests_.limit())});
  }
  if (running_ == at_once_) return waiting_.push_back(fresh);
  start(fresh);
  ++running_;
}

void PolicyService::start(std::shared_ptr<Pending> pending) {
  workers_.post([this, pending = std::move(pending)] { serve(*pending); });
}

void PolicyService::serve(Pending& pending) {
  WebSocketExchange& exchange = *pending.exchange;
  std::optional<std::string> reply;
  std::exception_ptr failure;
  try {
    if (!exchange.abandoned()) reply = predict(pending);
  } catch (...) {
    failure = std::current_exception();
  }
  make_room(pending);  // first, so that a client's next observation never finds its place taken
  if (reply) exchange.respond(std::move(*reply));
  if (!failure) return;

  // openpi's client raises the error and keeps its socket, and never opens another. So a wrong observation
  // leaves the connection open.
  const ApiError error = ApiError::from(failure);
  log_debug("refused an observation: {}", error.what());
  error.code() == kNotMsgpack ? exchange.dismiss(error) : exchange.refuse(error);
}

std::string PolicyService::predict(const Pending& pending) {
  const double queue_time = pending.age.seconds();
  const SentObservation observation(read_sent_message(pending.exchange->message()), policy_.info());
  const ActionChunk chunk = policy_.predict(observation.view());
  const double total_time = pending.age.seconds();
  metrics_.count_chunk(name_, chunk.profile, total_time);
  return actions_message(chunk, policy_.info(), queue_time, total_time);
}

void PolicyService::make_room(Pending& finished) {
  const std::lock_guard lock(mutex_);
  finished.place.give_back();
  --running_;
  if (waiting_.empty()) return;
  start(waiting_.front());
  waiting_.pop_front();
  ++running_;
}

}  // namespace triga::server
