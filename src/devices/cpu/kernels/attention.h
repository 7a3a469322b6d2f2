// Flash attention over the paged cache: softmax is kept up to date as spans of keys go by, so the score
// matrix never exists. A KV head is read once for all the query heads that share it.
//
// A span is read as four stretches in turn, a little of each at a time, because memory serves four streams
// much faster than one. Sums wait in L1 between turns.
//
// Spans start at multiples of kSpan in the sequence, values are added in an order that depends only on their
// place in the span, and a key that a row may not see adds exactly 0 to it. A row's result therefore does not
// depend on which other rows it is computed with, or on the size of a block.
#pragma once

#include <cfloat>

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/kv_slots.h"

namespace triga::cpu {

template <class S, class Element>
class Attention {
  using Slots = KvSlots<S, Element>;

 public:
  static constexpr AttentionKernels kernels() { return {Slots::store, Slots::fetch, scratch_bytes, attend}; }

 private:
  using F = typename S::F;
  using I = typename S::I;
  using Cursor = typename Slots::Cursor;
  static constexpr size_t kScaleGroup = Slots::kScaleGroup;
  static constexpr size_t kLanes = S::kLanes;
  static constexpr size_t kStretch = 32;
  static constexpr size_t kStretches = 4;
  static constexpr size_t kSpan = kStretches * kStretch;
  static constexpr size_t kRun = 4;  // tokens whose values are added one after another
  static constexpr size_t kRuns = kSpan / kRun;
  static constexpr size_t kLine = 64 / sizeof(Element);
  static constexpr size_t kKeysAhead = 16 * kLine;  // any further, and L1 drops lines before they are read
  static_assert(kLanes % kRun == 0);

  // Fetches a line of each stretch in turn, at the pace at which they are read.
  struct Prefetcher {
    const Element* const* streams;
    size_t offset;
    size_t step;
    ptrdiff_t credit = 0;  // elements that may be read before the next fetch

    template <ptrdiff_t kElements>
    TRIGA_INLINE void keep_up() {
      if constexpr (kElements < kStretches * kLine) {
        credit -= kElements;
        if (credit >= 0) return;
        credit += kStretches * kLine;
      }
      TRIGA_UNROLL
      for (size_t fetched = 0; fetched < kElements; fetched += kStretches * kLine, offset += step) {
        TRIGA_UNROLL
        for (size_t i = 0; i < kStretches; ++i) __builtin_prefetch(streams[i] + offset);
      }
    }
  };

  static size_t scratch_bytes(size_t rows, size_t value_stride) {
    return (rows * (2 * value_stride + 2 * kLanes) + 2 * kSpan * value_stride) * sizeof(float);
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
        gathered_keys_(reinterpret_cast<Element*>(highest_ + rows_ * kLanes)),
        gathered_values_(gathered_keys_ + kSpan * stride_),
        scales_(reinterpret_cast<float*>(gathered_values_ + kSpan * stride_)),
        in_place_(kv.block_tokens % kLanes == 0),
        key_stride_(in_place_ ? kv.block_tokens : kSpan) {}

  size_t offset_of(size_t row) const {
    return row / queries_.heads * queries_.stride + row % queries_.heads * kv_.head_dim;
  }

  // A row sees slots [first_seen, end_seen).
  size_t end_seen(size_t row) const { return queries_.seen[row / queries_.heads].end; }
  size_t first_seen(size_t row) const { return queries_.seen[row / queries_.heads].begin; }

  void run() {
    const size_t first = first_seen(0) / kSpan * kSpan;
    const size_t end = end_seen(rows_ - 1);
    locate_upcoming(first, end);
    for (size_t at = 0; at < kKeysAhead; at += kLine) {
      for (size_t i = 0; i < kStretches; ++i) __builtin_prefetch(runs_[kRuns + i] + at);
    }

    std::memset(mixed_values_, 0, rows_ * (stride_ + kLanes) * sizeof(float));  // and the totals
    for (size_t row = 0; row < rows_; ++row) {
      const float* query = queries_.q + offset_of(row);
      for (size_t i = 0; i < kv_.head_dim; ++i)
        scaled_queries_[row * stride_ + i] = query[i] * queries_.scale;
      highest_[row] = -FLT_MAX;
    }

    for (span_start_ = first; span_start_ < end; span_start_ += kSpan) {
      locate_span(S::least(kSpan, end - span_start_));
      locate_upcoming(span_start_ + kSpan, end);
      S::each_run(rows_, [&]<size_t kRows>(size_t first_row) { absorb_span<kRows>(first_row); });
    }

    for (size_t row = 0; row < rows_; ++row) {
      const float inverse = 1 / S::sum_of_lanes(S::load(totals_ + row * kLanes));
      float* out = queries_.out + offset_of(row);
      for (size_t i = 0; i < kv_.head_dim; ++i) out[i] = mixed_values_[row * stride_ + i] * inverse;
    }
  }

  // The runs go round the stretches.
  static constexpr size_t first_key_of(size_t run) {
    return run % kStretches * kStretch + run / kStretches * kRun;
  }

  size_t scale_groups() const { return Slots::kScaled ? 2 * kv_.head_dim / kScaleGroup : 0; }

  void locate_span(size_t count) {
    if (!in_place_) gather_span(count);
    Cursor slot(kv_, span_start_);
    for (size_t key = 0; key < kSpan; key += kLanes) {
      // Past the end there may be no block. Any readable keys will do, as their scores are masked.
      if (in_place_ && key != 0 && key < count) slot.advance(kLanes);
      keys_[key / kLanes] = in_place_ ? slot.key() : gathered_keys_ + (key < count ? key : 0);
      for (size_t group = 0; in_place_ && group < scale_groups(); ++group)
        S::store(scales_ + group * kSpan + key, S::load_f16(slot.scales() + group * kv_.block_tokens));
      const Element* values = in_place_ ? slot.value() : gathered_values_ + key * stride_;
      for (size_t i = key; i < key + kLanes; i += kRun, values += kRun * stride_)
        runs_[i % kStretch / kRun * kStretches + i / kStretch] = values;
    }
  }

  void gather_span(size_t count) {
    Cursor slot(kv_, span_start_);
    for (size_t i = 0; i < count; ++i, slot.advance()) {
      for (size_t d = 0; d < kv_.head_dim; ++d)
        gathered_keys_[d * kSpan + i] = slot.key()[d * kv_.block_tokens];
      std::memcpy(gathered_values_ + i * stride_, slot.value(), stride_ * sizeof(Element));
      for (size_t group = 0; group < scale_groups(); ++group) {
        const uint16_t halves[kLanes] = {slot.scales()[group * kv_.block_tokens]};
        scales_[group * kSpan + i] = S::load_f16(halves)[0];
      }
    }
  }

  void locate_upcoming(size_t span_start, size_t end) {
    for (size_t i = 0; i < kStretches; ++i)
      runs_[kRuns + i] = Cursor(kv_, S::least(span_start + i * kStretch, end - 1)).key();
  }

  // A slot's index in the span, clamped to it.
  size_t in_span(size_t slot) const { return S::least(slot - S::least(slot, span_start_), kSpan); }

  template <size_t kRows>
  [[gnu::noinline]] void absorb_span(size_t first_row) {
    const size_t begin = in_span(first_seen(first_row));
    const size_t end = in_span(end_seen(first_row + kRows - 1));
    if (begin >= end) return;

    constexpr size_t kVectors = S::tile_vectors(kRows);
    constexpr size_t kWidth = kVectors * kLanes;
    // With many rows arithmetic sets the pace, and sums had better stay in registers.
    constexpr bool kShortTurns = kRows < S::kTileTokens;
    constexpr size_t kTurnDims = kShortTurns ? 8 : Slots::kScaled ? kScaleGroup : 1024;
    constexpr size_t kTurnRuns = kShortTurns ? kStretches : kRuns / 2;

    const size_t scored = (end + kWidth - 1) / kWidth * kWidth;
    alignas(64) float scores[kRows][kSpan] = {};
    const Element* stretches[kStretches];
    for (size_t i = 0; i < kStretches; ++i) stretches[i] = keys_[i * kStretch / kLanes];
    for (size_t dim = 0; dim < kv_.head_dim; dim += kTurnDims) {
      // A block's keys run on into its values.
      Prefetcher ahead{stretches, dim * key_stride_ + kKeysAhead, key_stride_ * kLine / kStretch};
      for (size_t key = 0; key < scored; key += kWidth)
        score<kRows, kVectors>(first_row, key, dim, S::least(dim + kTurnDims, kv_.head_dim), scores, ahead);
    }

    for (size_t r = 0; r < kRows; ++r) update_softmax(first_row + r, scores[r], scored);

    for (size_t run = 0; run < kRuns && first_key_of(run) < end; run += kTurnRuns) {
      Prefetcher ahead{runs_ + run + kTurnRuns, 0, kLine};
      const Turn turn{run, run + kTurnRuns, begin, end};
      size_t at = 0;
      for (; at + kWidth <= stride_; at += kWidth) mix<kRows, kVectors>(first_row, at, scores, turn, ahead);
      for (; at < kv_.head_dim; at += kLanes) mix<kRows, 1>(first_row, at, scores, turn, ahead);
    }
  }

  template <size_t kRows, size_t kVectors>
  TRIGA_INLINE static void load_sums(F (&sums)[kRows][kVectors], const float* from, size_t stride) {
    TRIGA_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) sums[r][p] = S::load(from + r * stride + p * kLanes);
    }
  }

  template <size_t kRows, size_t kVectors>
  TRIGA_INLINE static void store_sums(const F (&sums)[kRows][kVectors], float* to, size_t stride) {
    TRIGA_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) S::store(to + r * stride + p * kLanes, sums[r][p]);
    }
  }

  // Adds the terms of dimensions [begin, end) to the scores of kVectors vectors of keys. With codes,
  // those dimensions share their scales.
  template <size_t kRows, size_t kVectors>
  TRIGA_INLINE void score(size_t first_row, size_t first_key, size_t begin, size_t end,
                          float (&scores)[kRows][kSpan], Prefetcher& ahead) const {
    const Element* const* keys = keys_ + first_key / kLanes;
    const float* query = scaled_queries_ + first_row * stride_ + begin;
    const float* scales = scales_ + begin / kScaleGroup * kSpan + first_key;
    F sums[kRows][kVectors];
    load_sums(sums, &scores[0][first_key], kSpan);
    for (size_t at = begin * key_stride_; at != end * key_stride_; at += key_stride_, ++query) {
      ahead.template keep_up<kVectors * kLanes>();
      F loaded[kVectors];
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) {
        loaded[p] = Slots::load(keys[p] + at);
        if constexpr (Slots::kScaled) loaded[p] *= S::load(scales + p * kLanes);
      }
      S::add_outer_product(sums, loaded, query, stride_);
    }
    store_sums(sums, &scores[0][first_key], kSpan);
  }

  // Turns a row's scores into weights, and shrinks its earlier sums to match.
  TRIGA_INLINE void update_softmax(size_t row, float* scores, size_t count) {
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
    if (decay[0] == 1) return;
    float* mixed = mixed_values_ + row * stride_;
    for (size_t at = 0; at < stride_; at += kLanes) S::store(mixed + at, S::load(mixed + at) * decay);
  }

  struct Turn {
    size_t first_run;
    size_t end_run;
    // Outside these keys, a block may hold another sequence's NaN.
    size_t begin_key;
    size_t end_key;
  };

  template <size_t kRows, size_t kVectors>
  TRIGA_INLINE void mix(size_t first_row, size_t column, const float (&weights)[kRows][kSpan], Turn turn,
                        Prefetcher& ahead) {
    const size_t stride = stride_;
    float* mixed = mixed_values_ + first_row * stride + column;
    const float* scales = scales_ + (kv_.head_dim + column) / kScaleGroup * kSpan;
    F sums[kRows][kVectors];
    load_sums(sums, mixed, stride);
    TRIGA_NO_UNROLL
    for (size_t run = turn.first_run; run < turn.end_run; ++run) {
      ahead.template keep_up<kRun * kVectors * kLanes>();
      const Element* values = runs_[run] + column;
      size_t first_key = first_key_of(run);
      const size_t end_key = S::least(first_key + kRun, turn.end_key);
      if (first_key < turn.begin_key) [[unlikely]] {
        if (end_key <= turn.begin_key) continue;
        values += (turn.begin_key - first_key) * stride;
        first_key = turn.begin_key;
      }
      TRIGA_NO_UNROLL
      for (size_t key = first_key; key < end_key; ++key, values += stride) {
        F loaded[kVectors];
        TRIGA_UNROLL
        for (size_t p = 0; p < kVectors; ++p) {
          loaded[p] = Slots::load(values + p * kLanes);
          if constexpr (Slots::kScaled) loaded[p] *= scales[p * kLanes / kScaleGroup * kSpan + key];
        }
        S::add_outer_product(sums, loaded, &weights[0][0] + key, kSpan);
      }
    }
    store_sums(sums, mixed, stride);
  }

  const KvHead kv_;
  const Queries queries_;
  const size_t rows_;
  const size_t stride_;

  float* const scaled_queries_;  // [rows][stride]
  float* const mixed_values_;    // [rows][stride]: the weighted sum of values so far
  float* const totals_;          // [rows][kLanes]: the sum of weights so far, by lane
  float* const highest_;         // [rows]: the score that has weight 1

  // Where a vector of keys could straddle two blocks, each span is first copied to these.
  Element* const gathered_keys_;    // [head_dim][kSpan]
  Element* const gathered_values_;  // [kSpan][stride]
  float* const scales_;             // [the key's groups, then the value's][kSpan]; codes leave room for these
  const bool in_place_;
  const size_t key_stride_;

  size_t span_start_ = 0;
  const Element* keys_[kSpan / kLanes];      // for each kLanes tokens of the span
  const Element* runs_[kRuns + kStretches];  // the values of each run, then the next span's keys
};

}  // namespace triga::cpu
