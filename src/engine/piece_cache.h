// What an engine remembers of media, by the keys of their pieces.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "triga/token.h"

namespace triga {

// [tokens, the encoder's row size]
using PieceRows = std::shared_ptr<const std::vector<float>>;

// Ids, and the most recently used rows.
class PieceCache {
 public:
  static constexpr size_t kMostKeys = size_t{1} << 16;

  // With `keeps_newest`, the last rows stay whatever their size.
  PieceCache(size_t row_bytes, bool keeps_newest) : most_bytes_(row_bytes), keeps_newest_(keeps_newest) {}

  // A negative id that no other key has ever had. A key that was forgotten gets a new one.
  TokenId id_of(const std::string& key);

  PieceRows find(const std::string& key);  // null if there are none
  void keep(const std::string& key, PieceRows rows);
  void drop(const std::string& key);

 private:
  struct Named {
    std::string key;
    TokenId id;
  };
  struct Kept {
    std::string key;
    PieceRows rows;
  };

  const size_t most_bytes_;
  const bool keeps_newest_;
  std::list<Named> names_;  // both have the most recently used first
  std::list<Kept> kept_;
  std::unordered_map<std::string_view, std::list<Named>::iterator> by_key_;
  size_t bytes_ = 0;
  TokenId last_id_ = 0;
};

}  // namespace triga
