#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace triga {

constexpr size_t kMaxStopStrings = 64;
constexpr size_t kMaxStopBytes = 1024;

// Finds stop strings in text that arrives in pieces. The result does not depend on where the pieces were cut:
// the text ends before the first stop string to be complete, and of two that end together, the longer.
class StopStrings {
 public:
  // With pieces of at most `max_piece_bytes`, push allocates nothing. Throws for an empty or oversized
  // string.
  StopStrings(std::vector<std::string> stops, size_t max_piece_bytes);

  // The text that is now known to be part of the answer. It lasts until the next call. After the `last`
  // piece nothing is held back.
  std::string_view push(std::string_view piece, bool last);

  bool stopped() const { return stopped_; }

 private:
  std::vector<std::string> stops_;  // longest first
  std::string text_;                // what push last gave out, then what it held back
  size_t given_ = 0;
  bool stopped_ = false;
};

}  // namespace triga
