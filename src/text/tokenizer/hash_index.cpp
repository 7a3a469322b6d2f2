#include "text/tokenizer/hash_index.h"

#include <bit>
#include <cstring>
#include <random>

#include "base/error.h"

namespace triga::tokenization {

HashIndex::HashIndex(size_t capacity) {
  TRIGA_CHECK(capacity <= kMaxPositions);
  static const uint64_t kSeed = mix(std::random_device()());
  seed_ = kSeed;
  slots_.assign(std::bit_ceil(capacity + capacity / 2 + 1), kEmpty);
}

uint64_t HashIndex::hash(std::string_view key) const {
  uint64_t state = seed_ * (2 * key.size() + 1);
  uint64_t word = 0;
  for (; key.size() > sizeof word; key.remove_prefix(sizeof word)) {
    std::memcpy(&word, key.data(), sizeof word);
    state = mix(state ^ word);
  }
  word = 0;
  for (const char byte : key) word = word << 8 | static_cast<unsigned char>(byte);
  return mix(state ^ word);
}

}  // namespace triga::tokenization
