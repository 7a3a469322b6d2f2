#include "engine/piece_cache.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"

namespace triga {

TokenId PieceCache::id_of(const std::string& key) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    names_.splice(names_.begin(), names_, found->second);
    return found->second->id;
  }
  if (last_id_ == std::numeric_limits<TokenId>::min())
    fail(ErrorKind::kLimitExceeded, "this engine has taken 2^31 pieces of media, and must be loaded again");
  if (names_.size() == kMostKeys) {
    by_key_.erase(names_.back().key);
    names_.pop_back();
  }
  names_.push_front({key, --last_id_});
  by_key_[names_.front().key] = names_.begin();
  return last_id_;
}

PieceRows PieceCache::find(const std::string& key) {
  const auto found = std::ranges::find(kept_, key, &Kept::key);
  if (found == kept_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found);
  return found->rows;
}

void PieceCache::keep(const std::string& key, PieceRows rows) {
  drop(key);
  bytes_ += rows->size() * sizeof(float);
  kept_.push_front({key, std::move(rows)});
  for (; bytes_ > most_bytes_ && kept_.size() > (keeps_newest_ ? 1 : 0); kept_.pop_back())
    bytes_ -= kept_.back().rows->size() * sizeof(float);
}

void PieceCache::drop(const std::string& key) {
  const auto found = std::ranges::find(kept_, key, &Kept::key);
  if (found == kept_.end()) return;
  bytes_ -= found->rows->size() * sizeof(float);
  kept_.erase(found);
}

}  // namespace triga
