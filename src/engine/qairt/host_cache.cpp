#include "engine/qairt/host_cache.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/error.h"

namespace triga::qairt {
namespace {

constexpr size_t kPartAlignment = 4096;

// Without parameters an entry is never read as a number, and the middle of the range will do.
uint16_t zero_pattern(Encoding encoding) {
  if (encoding.bytes() > 2) return 0;
  if (!encoding.has_real_values()) {
    const int32_t middle = encoding.element == Element::kUint8    ? 1 << 7
                           : encoding.element == Element::kUint16 ? 1 << 15
                                                                  : 0;
    encoding.quantization = {1, middle};
  }
  uint16_t pattern = 0;
  fill_encoded(0, encoding, reinterpret_cast<std::byte*>(&pattern), sizeof(pattern) / encoding.bytes());
  return pattern;
}

// One new key is a store to each of some 30,000 cache lines, which is most of the host's work in decode. The
// lines are asked for ahead, so that many are on their way at once.
template <size_t Bytes>
void scatter(const std::byte* from, size_t from_stride, std::byte* to, size_t to_stride, size_t lines) {
  constexpr size_t kAhead = 32;
  for (size_t line = 0; line < lines; ++line) {
    __builtin_prefetch(to + std::min(line + kAhead, lines - 1) * to_stride, 1);
    std::memcpy(to + line * to_stride, from + line * from_stride, Bytes);
  }
}

void copy_lines(const std::byte* from, size_t from_stride, std::byte* to, size_t to_stride, size_t lines,
                size_t bytes) {
  if (bytes == 1) return scatter<1>(from, from_stride, to, to_stride, lines);
  if (bytes == 2) return scatter<2>(from, from_stride, to, to_stride, lines);
  for (size_t line = 0; line < lines; ++line)
    std::memcpy(to + line * to_stride, from + line * from_stride, bytes);
}

}  // namespace

HostCache::Parts HostCache::parts_of(const Bundle& bundle) {
  Parts parts;
  for (const Binary& shard : bundle.shards) {
    for (const TensorSpec& input : shard.graphs.front().inputs) {
      if (!is_cached(input.role)) continue;
      const size_t width = input.role == Role::kKey ? 1 : input.shape.back();
      parts[{input.role, input.layer}] = {input.encoding,
                                          input.values() / bundle.sizes.front().past() / width, width,
                                          zero_pattern(input.encoding)};
    }
  }
  return parts;
}

size_t HostCache::token_bytes(const Bundle& bundle) {
  size_t bytes = 0;
  for (const auto& [key, part] : parts_of(bundle)) bytes += part.lines * part.entry_bytes();
  return bytes;
}

HostCache::HostCache(const Bundle& bundle)
    : parts_(parts_of(bundle)),
      memory_(checked_mul(token_bytes(bundle), bundle.config.context_length, "the KV cache") +
                  parts_.size() * kPartAlignment,
              "the KV cache"),
      converted_(token_bytes(bundle) * bundle.sizes.back().rows, "the new keys and values") {
  size_t offset = 0;
  for (auto& [key, part] : parts_) {
    part.offset = offset;
    offset += round_up(part.lines * part.entry_bytes() * bundle.config.context_length, kPartAlignment);
  }
  tokens_.reserve(bundle.config.context_length);
}

std::byte* HostCache::memory_for(const TensorSpec& input) const {
  return memory_.data() + parts_.at({input.role, input.layer}).offset;
}

void HostCache::clear(const Part& part, std::byte* from, size_t entries) {
  const size_t bytes = entries * part.entry_bytes();
  if (part.encoding.bytes() == 2) {
    std::fill_n(reinterpret_cast<uint16_t*>(from), bytes / 2, part.zero);
  } else {
    std::memset(from, static_cast<uint8_t>(part.zero), bytes);
  }
}

void HostCache::truncate(size_t tokens) {
  if (tokens >= tokens_.size()) return;
  for (const auto& [key, part] : parts_) {
    for (size_t line = 0; line < part.lines; ++line)
      clear(part, memory_.data() + part.offset + (line * slots_ + tokens) * part.entry_bytes(),
            tokens_.size() - tokens);
  }
  tokens_.resize(tokens);
}

// In an order in which no line lands on one that has yet to move. Only what a line leaves is cleared, so the
// work goes with the tokens, and not with the slots.
void HostCache::move_lines(const Part& part, size_t slots) const {
  const size_t size = tokens_.size();
  const auto at = [&](size_t entry) { return memory_.data() + part.offset + entry * part.entry_bytes(); };
  const bool grows = slots > slots_;
  for (size_t i = 1; i < part.lines; ++i) {
    const size_t line = grows ? part.lines - i : i;
    const size_t from = line * slots_;
    const size_t to = line * slots;
    std::memmove(at(to), at(from), size * part.entry_bytes());
    const size_t left = std::min(size, grows ? to - from : from - to);
    clear(part, at(grows ? from : from + size - left), left);
  }
}

void HostCache::lay_out(size_t slots) {
  if (slots == slots_) return;
  TRIGA_CHECK(tokens_.size() <= slots && slots <= tokens_.capacity());
  for (const auto& [key, part] : parts_) {
    if (slots > cleared_slots_) {
      clear(part, memory_.data() + part.offset + part.lines * cleared_slots_ * part.entry_bytes(),
            part.lines * (slots - cleared_slots_));
    }
    if (!tokens_.empty()) move_lines(part, slots);
  }
  cleared_slots_ = std::max(cleared_slots_, slots);
  slots_ = slots;
}

void HostCache::append(std::span<const PlacedTensor> outputs, size_t rows, std::span<const TokenId> tokens) {
  TRIGA_CHECK(outputs.size() == parts_.size() && tokens.size() <= rows &&
              tokens_.size() + tokens.size() <= slots_);
  for (const auto& [spec, data] : outputs) {
    const Part& part = parts_.at({spec->role, spec->layer});
    const bool converts = !passes_unchanged(spec->encoding, part.encoding);
    if (converts) convert(data, spec->encoding, converted_.data(), part.encoding, spec->values());
    const size_t entry = part.entry_bytes();
    copy_lines(converts ? converted_.data() : data, rows * entry,
               memory_.data() + part.offset + tokens_.size() * entry, slots_ * entry, part.lines,
               tokens.size() * entry);
  }
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

}  // namespace triga::qairt
