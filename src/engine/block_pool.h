#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace triga {

// Which KV blocks are free. A block that was used before is handed out ahead of a fresh one, so the cache
// takes no more memory than the most that was ever in use at once.
class BlockPool {
 public:
  explicit BlockPool(size_t blocks) : blocks_(blocks) { returned_.reserve(blocks); }

  size_t free_blocks() const { return blocks_ - first_fresh_ + returned_.size(); }

  // Extends `table` to `count` blocks if that many are free, and otherwise changes nothing.
  [[nodiscard]] bool grow(std::vector<uint32_t>& table, size_t count) {
    if (count > table.size() + free_blocks()) return false;
    for (; table.size() < count && !returned_.empty(); returned_.pop_back())
      table.push_back(returned_.back());
    while (table.size() < count) table.push_back(first_fresh_++);
    return true;
  }

  void release(std::vector<uint32_t>& table) {
    returned_.insert(returned_.end(), table.rbegin(), table.rend());
    table.clear();
  }

 private:
  size_t blocks_;
  uint32_t first_fresh_ = 0;
  std::vector<uint32_t> returned_;
};

}  // namespace triga
