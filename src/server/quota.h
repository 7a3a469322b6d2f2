#pragma once

#include <atomic>
#include <cstddef>

namespace triga::server {

// An amount that any threads may take shares of, up to a limit. It outlives its shares.
class Quota {
 public:
  // Starts empty, and gives back what it has when it dies.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(quota) {}
    ~Share() { give_back(); }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

    // Takes all of `amount`, or none of it.
    [[nodiscard]] bool take(size_t amount) {
      size_t used = quota_.used_;
      do {
        if (amount > quota_.limit_ - used) return false;
      } while (!quota_.used_.compare_exchange_weak(used, used + amount));
      size_ += amount;
      return true;
    }

    void give_back() { quota_.used_ -= size_.exchange(0); }

    size_t size() const { return size_; }

   private:
    Quota& quota_;
    std::atomic<size_t> size_ = 0;
  };

  explicit Quota(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }

 private:
  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace triga::server
