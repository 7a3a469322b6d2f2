// Flash attention over the paged cache: softmax is kept up to date as spans of keys go by, so the score
// matrix never exists. A KV head is read once for all the query heads that share it.
//
// Spans start at multiples of kSpan in the sequence, and a key that a row may not see adds exactly 0 to it.
// A row's result therefore does not depend on which other rows it is computed with.
#pragma once

#include <cfloat>
#include <type_traits>

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

// Element: float, or uint16_t for f16.
template <class S, class Element>
class Attention {
 public:
  static constexpr AttentionKernels kernels() { return {store, scratch_bytes, attend}; }

 private:
  using F = typename S::F;
  using I = typename S::I;
  static constexpr size_t kLanes = S::kLanes;
  static constexpr size_t kSpan = 64;

  TRIGA_INLINE static F load(const Element* from) {
    if constexpr (std::is_same_v<Element, float>) {
      return S::load(from);
    } else {
      return S::load_f16(from);
    }
  }

  TRIGA_INLINE static void put(Element* to, F values) {
    if constexpr (std::is_same_v<Element, float>) {
      S::store(to, values);
    } else {
      S::store_f16(to, values);
    }
  }

  // Fetches a span while the one before it is read, at the same pace. It takes the keys and the values of
  // the span's two halves together, because memory serves four streams faster than one.
  struct Prefetcher {
    static constexpr size_t kLine = 64 / sizeof(Element);

    const Element* const* streams;
    ptrdiff_t credit;  // elements that may be read before the next fetch
    size_t offset = 0;

    template <ptrdiff_t kElements>
    TRIGA_INLINE void keep_up() {
      static_assert(kElements <= 4 * kLine);
      credit -= kElements;
      if (credit >= 0) return;
      TRIGA_UNROLL
      for (size_t i = 0; i < 4; ++i) __builtin_prefetch(streams[i] + offset);
      offset += kLine;
      credit += 4 * kLine;
    }
  };

  // Walks the slots of a sequence through its blocks.
  class Cursor {
   public:
    Cursor(const KvHead& kv, size_t slot)
        : kv_(kv), block_(kv.blocks + slot / kv.block_tokens), offset_(slot % kv.block_tokens) {}

    Element* key() const { return start() + offset_; }  // its values are block_tokens apart
    Element* value() const { return start() + kv_.head_dim * kv_.block_tokens + offset_ * kv_.value_stride; }
    const Element* share_of_keys() const { return start() + offset_ * kv_.head_dim; }

    void advance() {
      if (++offset_ != kv_.block_tokens) return;
      offset_ = 0;
      ++block_;
    }

   private:
    Element* start() const {
      return reinterpret_cast<Element*>(kv_.first_block + *block_ * kv_.block_stride);
    }

    const KvHead kv_;
    const uint32_t* block_;
    size_t offset_;
  };

  static void store(const KvHead& kv, size_t first_slot, size_t tokens, const float* k, const float* v,
                    size_t stride) {
    Cursor slot(kv, first_slot);
    for (size_t t = 0; t < tokens; ++t, k += stride, v += stride, slot.advance()) {
      Element* key = slot.key();
      Element* value = slot.value();
      S::each_vector(kv.head_dim, [&](size_t at, size_t lanes) {
        put(value + at, S::load_first(v + at, lanes));
        Element narrowed[kLanes];
        put(narrowed, S::load_first(k + at, lanes));
        for (size_t i = 0; i < lanes; ++i) key[(at + i) * kv.block_tokens] = narrowed[i];
      });
    }
  }

  static size_t scratch_bytes(size_t rows, size_t value_stride) {
    return (rows * (2 * value_stride + 2 * kLanes) + kSpan * value_stride) * sizeof(float);
  }

  static void attend(const KvHead& kv, const Queries& queries, std::byte* scratch) {
    Attention(kv, queries, reinterpret_cast<float*>(scratch)).run();
  }

  // A row is one query head of one token.
  Attention(const KvHead& kv, const Queries& queries, float* scratch)
      : kv_(kv),
        queries_(queries),
        rows_(queries.tokens * queries.heads),
        stride_(kv.value_stride),
        scaled_queries_(scratch),
        mixed_values_(scaled_queries_ + rows_ * stride_),
        totals_(mixed_values_ + rows_ * stride_),
        highest_(totals_ + rows_ * kLanes),
        gathered_keys_(reinterpret_cast<Element*>(highest_ + rows_ * kLanes)) {}

  size_t offset_of(size_t row) const {
    return row / queries_.heads * queries_.stride + row % queries_.heads * kv_.head_dim;
  }

  // A row sees slots [first_seen, end_seen).
  size_t end_seen(size_t row) const { return queries_.first_slot + row / queries_.heads + 1; }
  size_t first_seen(size_t row) const {
    return queries_.window == 0 ? 0 : end_seen(row) - S::least(end_seen(row), queries_.window);
  }

  void run() {
    std::memset(mixed_values_, 0, rows_ * (stride_ + kLanes) * sizeof(float));  // and the totals
    for (size_t row = 0; row < rows_; ++row) {
      const float* query = queries_.q + offset_of(row);
      for (size_t i = 0; i < kv_.head_dim; ++i)
        scaled_queries_[row * stride_ + i] = query[i] * queries_.scale;
      highest_[row] = -FLT_MAX;
    }

    const size_t end = end_seen(rows_ - 1);
    for (span_start_ = first_seen(0) / kSpan * kSpan; span_start_ < end; span_start_ += kSpan) {
      locate_span(end);
      S::each_run(rows_, [&]<size_t kRows>(size_t first_row) { absorb_span<kRows>(first_row); });
    }

    for (size_t row = 0; row < rows_; ++row) {
      const float inverse = 1 / S::sum_of_lanes(S::load(totals_ + row * kLanes));
      float* out = queries_.out + offset_of(row);
      for (size_t i = 0; i < kv_.head_dim; ++i) out[i] = mixed_values_[row * stride_ + i] * inverse;
    }
  }

  void locate_span(size_t end) {
    const size_t count = S::least(kSpan, end - span_start_);
    const bool in_place = kv_.block_tokens % kLanes == 0;  // no vector of keys straddles two blocks
    key_stride_ = in_place ? kv_.block_tokens : kSpan;
    Cursor slot(kv_, span_start_);
    for (size_t i = 0; i < count; ++i, slot.advance()) {
      values_[i] = slot.value();
      if (i % kLanes == 0) keys_[i / kLanes] = in_place ? slot.key() : gathered_keys_ + i;
      for (size_t d = 0; !in_place && d < kv_.head_dim; ++d) {
        gathered_keys_[d * kSpan + i] = slot.key()[d * kv_.block_tokens];
      }
    }
    // Past the end there may be no block. Any readable keys will do, as their scores are masked.
    for (size_t i = (count + kLanes - 1) / kLanes; i < kSpan / kLanes; ++i) keys_[i] = keys_[0];
    const size_t next = span_start_ + kSpan < end ? span_start_ + kSpan : span_start_;
    for (size_t half = 0; half < 2; ++half) {
      const Cursor start(kv_, S::least(next + half * kSpan / 2, end - 1));
      upcoming_[half] = start.value();
      upcoming_[2 + half] = start.share_of_keys();
    }
  }

  // A slot's index in the span, clamped to it.
  size_t in_span(size_t slot) const { return S::least(slot - S::least(slot, span_start_), kSpan); }

  template <size_t kRows>
  [[gnu::noinline]] void absorb_span(size_t first_row) {
    const size_t begin = in_span(first_seen(first_row));
    const size_t end = in_span(end_seen(first_row + kRows - 1));
    if (begin >= end) return;

    constexpr size_t kVectors = S::tile_vectors(kRows);
    alignas(64) float scores[kRows][kSpan];
    Prefetcher ahead{upcoming_, first_row == 0 ? 0 : PTRDIFF_MAX};  // once is enough
    size_t scored = 0;
    for (; scored < end; scored += kVectors * kLanes)
      score<kRows, kVectors>(first_row, scored, scores, ahead);

    float decays[kRows];
    for (size_t r = 0; r < kRows; ++r) decays[r] = update_softmax(first_row + r, scores[r], scored);

    size_t at = 0;
    for (; at + kVectors * kLanes <= stride_; at += kVectors * kLanes) {
      mix<kRows, kVectors>(first_row, at, scores, decays, begin, end, ahead);
    }
    for (; at < kv_.head_dim; at += kLanes) mix<kRows, 1>(first_row, at, scores, decays, begin, end, ahead);
  }

  template <size_t kRows, size_t kVectors>
  TRIGA_INLINE void score(size_t first_row, size_t first_key, float (&scores)[kRows][kSpan],
                          Prefetcher& ahead) const {
    const Element* const* keys = keys_ + first_key / kLanes;
    const float* query = scaled_queries_ + first_row * stride_;
    const size_t keys_size = kv_.head_dim * key_stride_;
    F sums[kRows][kVectors] = {};
    for (size_t at = 0; at < keys_size; at += key_stride_, ++query) {
      ahead.template keep_up<kVectors * kLanes>();
      F loaded[kVectors];
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) loaded[p] = load(keys[p] + at);
      S::add_outer_product(sums, loaded, query, stride_);
    }
    TRIGA_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) S::store(&scores[r][first_key + p * kLanes], sums[r][p]);
    }
  }

  // Turns a row's scores into weights. Returns the factor by which its earlier sums shrink.
  TRIGA_INLINE float update_softmax(size_t row, float* scores, size_t count) {
    const auto begin = static_cast<int32_t>(in_span(first_seen(row)));
    const auto end = static_cast<int32_t>(in_span(end_seen(row)));
    if (begin != 0 || end != kSpan) {
      for (size_t at = 0; at < count; at += kLanes) {
        const I key = S::lane_index() + static_cast<int32_t>(at);
        S::store(scores + at,
                 ((key >= begin) & (key < end)) ? S::load(scores + at) : S::splat(-__builtin_inff()));
      }
    }

    F highest = S::splat(highest_[row]);
    for (size_t at = 0; at < count; at += kLanes) highest = S::max(S::load(scores + at), highest);
    highest = S::splat(S::max_of_lanes(highest));
    const F decay = S::exp(highest_[row] - highest);
    highest_[row] = highest[0];

    F total = S::load(totals_ + row * kLanes) * decay;
    for (size_t at = 0; at < count; at += kLanes) {
      const F weights = S::exp(S::load(scores + at) - highest);
      S::store(scores + at, weights);
      total += weights;
    }
    S::store(totals_ + row * kLanes, total);
    return decay[0];
  }

  // Only keys [begin, end) are read: past them a block may hold an earlier sequence's NaN.
  template <size_t kRows, size_t kVectors>
  TRIGA_INLINE void mix(size_t first_row, size_t column, const float (&weights)[kRows][kSpan],
                        const float (&decays)[kRows], size_t begin, size_t end, Prefetcher& ahead) {
    float* mixed = mixed_values_ + first_row * stride_ + column;
    F sums[kRows][kVectors];
    TRIGA_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p)
        sums[r][p] = S::load(mixed + r * stride_ + p * kLanes) * decays[r];
    }
    for (size_t key = begin; key < end; ++key) {
      ahead.template keep_up<kVectors * kLanes>();
      F loaded[kVectors];
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) loaded[p] = load(values_[key] + column + p * kLanes);
      S::add_outer_product(sums, loaded, &weights[0][0] + key, kSpan);
    }
    TRIGA_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) S::store(mixed + r * stride_ + p * kLanes, sums[r][p]);
    }
  }

  const KvHead kv_;
  const Queries queries_;
  const size_t rows_;
  const size_t stride_;

  float* const scaled_queries_;   // [rows][stride]
  float* const mixed_values_;     // [rows][stride]: the weighted sum of values so far
  float* const totals_;           // [rows][kLanes]: the sum of weights so far, by lane
  float* const highest_;          // [rows]: the score that has weight 1
  Element* const gathered_keys_;  // [head_dim][kSpan], for block sizes that are no multiple of kLanes

  size_t span_start_ = 0;
  size_t key_stride_ = 0;
  const Element* keys_[kSpan / kLanes];  // a vector of the span's keys, at their first value
  const Element* values_[kSpan];
  const Element* upcoming_[4];  // the Prefetcher's streams
};

}  // namespace triga::cpu
