// Runs a loop's iterations on several threads. Built for phases of a few microseconds: starting one
// allocates nothing and, while the workers are awake, makes no system call.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace triga {

constexpr size_t kMaxThreads = 1024;

class ThreadPool {
 public:
  // The caller counts as one of the threads. The others run only on `pinned_cpus`, unless that is empty.
  explicit ThreadPool(size_t threads, std::span<const size_t> pinned_cpus = {});
  ~ThreadPool();

  size_t size() const;

  // Calls body(task, thread) once for each task below `count`, and returns when all are done. No two calls
  // that overlap have the same `thread`, which is below size(). Each thread starts on its own run of
  // consecutive tasks, so that it streams through memory, and then helps the others from their far end.
  // If tasks throw, the rest still run, and one of the exceptions is rethrown. One loop at a time.
  template <class Body>
  void parallel_for(size_t count, const Body& body) {
    run(count, &body, [](const void* context, size_t task, size_t thread) {
      (*static_cast<const Body*>(context))(task, thread);
    });
  }

 private:
  using Trampoline = void (*)(const void* context, size_t task, size_t thread);
  struct State;

  void run(size_t count, const void* context, Trampoline call);

  std::unique_ptr<State> state_;
};

}  // namespace triga
