// An open-addressing hash table of positions in the owner's own array: four bytes a slot, and no keys.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace triga::tokenization {

class HashIndex {
 public:
  static constexpr uint32_t kMaxPositions = (1U << 22) - 1;

  // It never grows, so `capacity` bounds the number of insertions.
  explicit HashIndex(size_t capacity = 0);

  // Seeded at random, so that no file can be built to collide.
  uint64_t hash(uint64_t key) const { return mix(key ^ seed_); }
  uint64_t hash(std::string_view key) const;

  // `has_key(position)` says whether the entry at that position is the one wanted.
  template <class HasKey>
  std::optional<uint32_t> find(uint64_t hash, HasKey has_key) const {
    const uint32_t slot = slots_[probe(hash, has_key)];
    return slot == kEmpty ? std::nullopt : std::optional(slot & kMaxPositions);
  }

  // Replaces an entry that has the same key. Returns whether the key is new.
  template <class HasKey>
  bool insert(uint64_t hash, uint32_t position, HasKey has_key) {
    uint32_t& slot = slots_[probe(hash, has_key)];
    const bool is_new = slot == kEmpty;
    slot = tag(hash) | position;
    return is_new;
  }

  // Calls `visit(i, hash_of(i))` for each i below `count`, in order, with its slot already in the cache.
  // Loading is mostly waiting for memory, and this overlaps the waits.
  template <class HashOf, class Visit>
  void for_each_prefetched(size_t count, HashOf hash_of, Visit visit) const {
    std::array<uint64_t, 64> hashes;
    for (size_t first = 0; first < count; first += hashes.size()) {
      const size_t batch = std::min(hashes.size(), count - first);
      for (size_t i = 0; i < batch; ++i) {
        hashes[i] = hash_of(first + i);
        __builtin_prefetch(&slots_[hashes[i] & (slots_.size() - 1)]);
      }
      for (size_t i = 0; i < batch; ++i) visit(first + i, hashes[i]);
    }
  }

 private:
  static constexpr uint32_t kEmpty = ~0U;

  static uint64_t mix(uint64_t value) {
    constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
    value = (value ^ value >> 32) * kOdd;
    value = (value ^ value >> 29) * kOdd;
    return value ^ value >> 32;
  }

  // A slot's spare bits hold some of the hash, which saves most visits to the owner's array.
  static uint32_t tag(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) & ~kMaxPositions; }

  template <class HasKey>
  size_t probe(uint64_t hash, HasKey has_key) const {
    const size_t mask = slots_.size() - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
      const uint32_t slot = slots_[at];
      if (slot == kEmpty || ((slot & ~kMaxPositions) == tag(hash) && has_key(slot & kMaxPositions)))
        return at;
    }
  }

  uint64_t seed_;
  std::vector<uint32_t> slots_;  // a power of two, at most two thirds full
};

}  // namespace triga::tokenization
