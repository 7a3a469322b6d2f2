// The reference device's values, with matrices shared among threads, and a linear's only sampled if it is
// large.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/scope_exit.h"
#include "devices/device.h"
#include "placement/verify/activations.h"
#include "platform/thread_pool.h"

namespace triga::verify {

// The rows [first, first + count) of a linear's weight and bias. It shares their bytes.
op::Linear slice(const op::Linear& linear, size_t first, size_t count);

// The same attention, if the keys and values of a sequence of that many rows were its memory.
op::PagedAttention as_reader_of_memory(const op::DenseAttention& op, size_t rows);

class Oracle {
 public:
  // Of a linear with more than `max_weights`, it reads about that many, in evenly spaced runs of rows.
  // It calls `pulse` now and then, on the caller's thread.
  Oracle(KvFormat kv_format, size_t threads, size_t max_weights, std::function<void()> pulse);

  KvFormat kv_format() const { return kv_format_; }
  Device& reference() { return *reference_; }
  ThreadPool& pool() { return pool_; }
  void pulse() const { pulse_(); }

  // While the result lives, every row is read.
  auto unsampled() {
    return ScopeExit([this, usual = std::exchange(max_weights_, SIZE_MAX)] { max_weights_ = usual; });
  }

  // For every token, from the node's inputs. Columns that are not sampled, and rows that are not judged, are
  // 0.
  Matrix evaluate(const Graph& graph, Value value, const Activations& activations);

  // Calls body(first, count), on several threads, for each run of rows that is sampled.
  void for_sampled_rows(const Weight& weight, const std::function<void(size_t, size_t)>& body);

 private:
  Matrix run(const Graph& graph, Value node, const Activations& activations, const Step& step);
  Matrix evaluate_by_token(const Graph& graph, Value value, const Activations& activations);
  Matrix attend_to_all(const Node& node, const Activations& activations);

  KvFormat kv_format_;
  size_t max_weights_;
  std::function<void()> pulse_;
  std::unique_ptr<Device> reference_;
  ThreadPool pool_;
};

}  // namespace triga::verify
