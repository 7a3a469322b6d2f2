#pragma once

#include <exception>
#include <memory>
#include <string>
#include <utility>

#include "server/api_error.h"
#include "server/api_request.h"
#include "server/http.h"
#include "server/model_pool.h"
#include "server/quota.h"

namespace triga::server {

// A request that was let in, and what it holds while it is in progress. Each stage fills in more, and hands
// it on.
struct Job {
  Job(std::shared_ptr<HttpExchange> client, Quota& all_requests, Quota& all_sequences, Quota& all_media_rows)
      : exchange(std::move(client)),
        place(all_requests),
        sequences(all_sequences),
        media_rows(all_media_rows) {}

  // The place is given up first, so that a client's next request never finds it taken.
  void respond(HttpResponse response) {
    place.give_back();
    sequences.give_back();
    media_rows.give_back();
    exchange->respond(std::move(response));
  }

  void fail(const std::exception_ptr& failure) { respond(ApiError::from(failure).response()); }

  // Runs a stage unless the client has gone. What it throws ends this request alone.
  template <class Stage>
  void attempt(const Stage& stage) {
    try {
      if (!exchange->abandoned()) stage();
    } catch (...) {
      fail(std::current_exception());
    }
  }

  const std::shared_ptr<HttpExchange> exchange;
  Quota::Share place;
  Quota::Share sequences;
  Quota::Share media_rows;
  ApiRequest request;
  std::string model;  // its own name, of which the request's may be an alias
  EngineLease engine;
};

}  // namespace triga::server
