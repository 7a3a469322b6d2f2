// A robot policy behind openpi's protocol.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/stopwatch.h"
#include "server/metrics.h"
#include "server/quota.h"
#include "server/websocket.h"
#include "server/worker_pool.h"
#include "triga/policy.h"

namespace triga::server {

// Observations go to the policy in the order in which they came, as many at once as keep its stages busy. Of
// the others each client has one waiting at most, its newest: an action for an old one would come too late.
class PolicyService final : public WebSocketHandler {
 public:
  // `at_once` is how many predictions may overlap. An observation in progress has a place in `requests`.
  PolicyService(std::string name, Policy policy, size_t at_once, Quota& requests, Metrics& metrics);

  const std::string& name() const { return name_; }

  std::string greeting() const override { return metadata_; }
  void handle(std::shared_ptr<WebSocketExchange> exchange) override;
  void record(std::string_view outcome) override { metrics_.count_observation(name_, outcome); }

 private:
  struct Pending {
    Pending(std::shared_ptr<WebSocketExchange> sent, Quota& requests)
        : exchange(std::move(sent)), place(requests) {}

    std::shared_ptr<WebSocketExchange> exchange;
    Quota::Share place;
    Stopwatch age;
  };

  void start(std::shared_ptr<Pending> pending);
  void serve(Pending& pending);
  std::string predict(const Pending& pending);
  void make_room(Pending& finished);

  const std::string name_;
  Policy policy_;
  const std::string metadata_;
  const size_t at_once_;
  Quota& requests_;
  Metrics& metrics_;

  std::mutex mutex_;
  size_t running_ = 0;
  std::list<std::shared_ptr<Pending>> waiting_;  // empty unless running_ is at_once_
  WorkerPool workers_;                           // last, as they use all of the above
};

}  // namespace triga::server
