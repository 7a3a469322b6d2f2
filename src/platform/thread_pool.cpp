#include "platform/thread_pool.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "platform/address_wait.h"
#include "platform/affinity.h"

namespace triga {
namespace {

constexpr size_t kCacheLine = 128;  // some CPUs fetch lines in pairs

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Waits until `ready`: spinning at first, then offering the core to others, and at last by `sleep`.
template <class Ready, class Sleep>
void await(Ready ready, Sleep sleep) {
  constexpr int kSpins = 1000;
  constexpr auto kPatience = std::chrono::milliseconds(2);  // longer than sampling between two steps takes
  for (int i = 0; i < kSpins; ++i) {
    if (ready()) return;
    relax();
  }
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!ready()) {
    if (std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    } else {
      sleep();
    }
  }
}

// Tasks [begin, end) in one word, so that the owner and thieves can each claim one atomically.
class alignas(kCacheLine) TaskRange {
 public:
  void assign(uint64_t begin, uint64_t end) { bounds_.store(end << 32 | begin, std::memory_order_release); }

  std::optional<size_t> claim(bool from_front) {
    uint64_t seen = bounds_.load(std::memory_order_relaxed);
    while (true) {
      const uint64_t begin = seen & UINT32_MAX;
      const uint64_t end = seen >> 32;
      if (begin == end) return std::nullopt;
      const uint64_t rest = from_front ? seen + 1 : seen - (uint64_t{1} << 32);
      if (bounds_.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
        return from_front ? begin : end - 1;
      }
    }
  }

 private:
  std::atomic<uint64_t> bounds_ = 0;
};

}  // namespace

// A loop ends when its tasks are done, not when every worker has reported. A worker that is asleep or has
// lost its core therefore delays nobody.
struct ThreadPool::State {
  State(size_t threads, std::span<const size_t> cpus)
      : ranges(threads), pinned_cpus(cpus.begin(), cpus.end()) {}

  ~State() {
    stopping = true;
    announce();
    for (std::thread& worker : workers) worker.join();
  }

  void announce() {
    ++loops_started;
    wake_waiters(loops_started);
  }

  void serve(size_t thread) {
    pin_this_thread(pinned_cpus);
    for (uint32_t seen = 0; !stopping;) {
      await([&] { return loops_started != seen; }, [&] { wait_while_equal(loops_started, seen); });
      seen = loops_started;
      work(thread);
    }
  }

  void work(size_t thread) {
    uint32_t done = 0;
    for (size_t offset = 0; offset < ranges.size(); ++offset) {
      TaskRange& range = ranges[(thread + offset) % ranges.size()];
      for (; const auto task = range.claim(offset == 0); ++done) execute(*task, thread);
    }
    if (done != 0 && unfinished.fetch_sub(done) == done) wake_waiters(unfinished);
  }

  void execute(size_t task, size_t thread) {
    try {
      call(context, task, thread);  // safe to read: the loop cannot end while we hold one of its tasks
    } catch (...) {
      const std::lock_guard lock(failure_mutex);
      if (!failure) failure = std::current_exception();
    }
  }

  std::vector<TaskRange> ranges;  // one for each thread
  std::vector<size_t> pinned_cpus;
  std::vector<std::thread> workers;
  std::mutex failure_mutex;
  std::exception_ptr failure;

  alignas(kCacheLine) std::atomic<uint32_t> loops_started = 0;
  std::atomic<bool> stopping = false;
  const void* context = nullptr;
  Trampoline call = nullptr;

  alignas(kCacheLine) std::atomic<uint32_t> unfinished = 0;
};

ThreadPool::ThreadPool(size_t threads, std::span<const size_t> pinned_cpus) {
  if (threads == 0 || threads > kMaxThreads) {
    fail(ErrorKind::kInvalidArgument, "the number of threads is {}, and must be from 1 to {}", threads,
         kMaxThreads);
  }
  state_ = std::make_unique<State>(threads, pinned_cpus);
  try {
    for (size_t thread = 1; thread < threads; ++thread) {
      state_->workers.emplace_back(&State::serve, state_.get(), thread);
    }
  } catch (const std::system_error& error) {
    fail(ErrorKind::kOutOfMemory, "cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() = default;

size_t ThreadPool::size() const { return state_->ranges.size(); }

void ThreadPool::run(size_t count, const void* context, Trampoline call) {
  if (count == 0) return;
  if (count == 1) return call(context, 0, 0);
  TRIGA_CHECK(count <= UINT32_MAX);

  State& state = *state_;
  state.context = context;
  state.call = call;
  state.unfinished.store(static_cast<uint32_t>(count), std::memory_order_relaxed);
  const size_t threads = size();
  for (size_t i = 0; i < threads; ++i) state.ranges[i].assign(count * i / threads, count * (i + 1) / threads);
  state.announce();

  state.work(0);
  uint32_t left = 0;
  await([&] { return (left = state.unfinished) == 0; }, [&] { wait_while_equal(state.unfinished, left); });
  if (state.failure) std::rethrow_exception(std::exchange(state.failure, nullptr));
}

}  // namespace triga
