// A bundle's keys and values. Its graphs take the whole past as inputs, so the host keeps it in their layout.
#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "formats/qairt/bundle.h"
#include "platform/pages.h"

namespace triga::qairt {

inline bool is_cached(Role role) { return role == Role::kKey || role == Role::kValue; }

struct PlacedTensor {
  const TensorSpec* spec = nullptr;
  const std::byte* data = nullptr;
};

// Holds one sequence. Each tensor is some *lines* of `slots` entries, one for each token: a line of keys is
// one column of a head, and a line of values is a whole head. The slots are the past of the graph that runs
// next, so the lines move when the graph changes. The slots beyond the tokens hold the encoded zero, as a
// quantised mask does not hide them altogether.
class HostCache {
 public:
  explicit HostCache(const Bundle& bundle);

  static size_t token_bytes(const Bundle& bundle);

  // For a graph's input of keys or values. It never moves.
  std::byte* memory_for(const TensorSpec& input) const;
  std::span<const TokenId> tokens() const { return tokens_; }
  size_t slots() const { return slots_; }

  // None of these allocates.
  void truncate(size_t tokens);
  void lay_out(size_t slots);
  // `outputs` has all keys and values of a run of `rows`, of which the first are those of `tokens`. There are
  // slots for them.
  void append(std::span<const PlacedTensor> outputs, size_t rows, std::span<const TokenId> tokens);

 private:
  struct Part {
    Encoding encoding;
    size_t lines = 0;
    size_t width = 0;   // the values in an entry
    uint16_t zero = 0;  // in each pair of bytes
    size_t offset = 0;

    size_t entry_bytes() const { return width * encoding.bytes(); }
  };
  using Parts = std::map<std::pair<Role, size_t>, Part>;  // by role and layer

  static Parts parts_of(const Bundle& bundle);
  static void clear(const Part& part, std::byte* from, size_t entries);
  void move_lines(const Part& part, size_t slots) const;

  Parts parts_;
  Pages memory_;
  Pages converted_;  // an output whose encoding is not the cache's
  std::vector<TokenId> tokens_;
  size_t slots_ = 0;
  size_t cleared_slots_ = 0;  // the most so far; memory beyond those has never been touched
};

}  // namespace triga::qairt
