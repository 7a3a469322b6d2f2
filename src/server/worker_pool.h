#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace triga::server {

// Threads that start tasks in the order given, and sleep between them.
class WorkerPool {
 public:
  explicit WorkerPool(size_t threads);
  ~WorkerPool() { stop(); }

  // What a task throws is logged.
  void post(std::function<void()> task);
  // Waits for the tasks that have started. The others, and any that come later, are dropped.
  void stop();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  bool stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace triga::server
