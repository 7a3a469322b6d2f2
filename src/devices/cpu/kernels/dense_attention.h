// Attention in which every row sees every row. The softmax is kept up to date as spans of keys go by, so the
// score matrix never exists.
//
// A vector's lanes are queries. Keys and values are thus read a word at a time, whatever the head's size, and
// the softmax needs no sum across lanes. A query's result does not depend on those beside it.
#pragma once

#include <cfloat>

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/simd.h"
#include "devices/cpu/kernels/transpose.h"

namespace triga::cpu {

// How the factors of both products are held. A *word* is 32 bits, with kTerms terms of one sum.
template <class S>
struct F32Words {
  using F = typename S::F;
  using Word = float;
  using Words = F;
  static constexpr size_t kTerms = 1;

  TRIGA_INLINE static F join(const F (&terms)[1]) { return terms[0]; }
  TRIGA_INLINE static F join_weights(const F* terms) { return terms[0]; }
  TRIGA_INLINE static F add_product(F sum, F words, float word) { return S::fma(words, S::splat(word), sum); }
  TRIGA_INLINE static void weigh(auto& scores) { S::exp2(scores); }
};

template <class S>
struct Bf16Words {
  using F = typename S::F;
  using U = typename S::U;
  using Word = uint32_t;
  using Words = U;
  static constexpr size_t kTerms = 2;

  TRIGA_INLINE static U join(const F (&terms)[2]) { return top_halves(rounded(terms[0]), rounded(terms[1])); }
  // A NaN may be lost here, as it also reaches the sum of the weights.
  TRIGA_INLINE static U join_weights(const F* terms) {
    return top_halves(U(terms[0]) + 0x8000U, U(terms[1]) + 0x8000U);
  }
  TRIGA_INLINE static F add_product(F sum, U words, uint32_t word) {
    return S::dot_bf16(sum, words, word + U{});
  }
  TRIGA_INLINE static void weigh(auto& scores) { S::coarse_exp2(scores); }

 private:
  TRIGA_INLINE static U top_halves(U low, U high) { return low >> 16U | (high & 0xffff0000U); }
  TRIGA_INLINE static U rounded(F value) {
    const auto bits = U(value);
    return (bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16U & 1U);
  }
};

template <class S, class Form>
class DenseAttention {
 public:
  static constexpr DenseKernels kernels() { return {span_bytes, pack_span, scratch_bytes, attend}; }

 private:
  using F = typename S::F;
  using Word = typename Form::Word;
  using Words = typename Form::Words;
  static constexpr size_t kLanes = S::kLanes;
  static constexpr size_t kTerms = Form::kTerms;
  static constexpr size_t kRun = S::kTileTokens;
  static constexpr size_t kVectors = S::tile_vectors(kRun);
  static constexpr size_t kGroup = kVectors * kLanes;  // queries whose sums are in registers together
  static constexpr size_t kGroups = kDenseQueries / kGroup;
  static_assert(kDenseSpan % kRun == 0 && kDenseSpan % 2 == 0 && kDenseQueries % kGroup == 0);

  static size_t whole_vectors(size_t count) { return (count + kLanes - 1) / kLanes * kLanes; }
  static size_t words_of(size_t terms) { return (terms + kTerms - 1) / kTerms; }

  // A span is keys [kDenseSpan][words_of(head_dim)], then values [words_of(kDenseSpan)][head_dim], and room
  // for the end of a vector.
  static size_t key_words(size_t head_dim) { return kDenseSpan * words_of(head_dim) + kMaxLanes; }
  static size_t span_bytes(size_t head_dim) {
    return (key_words(head_dim) + words_of(kDenseSpan) * head_dim + kMaxLanes) * sizeof(Word);
  }

  // Of a query or a key. A word's terms are words_of(head_dim) apart. It writes whole vectors.
  TRIGA_INLINE static void pack_row(const float* row, size_t head_dim, float factor, Word* to) {
    const size_t words = words_of(head_dim);
    S::each_vector(words, [&](size_t at, size_t lanes) {
      F terms[kTerms];
      TRIGA_UNROLL
      for (size_t i = 0; i < kTerms; ++i) {
        const size_t first = at + i * words;
        terms[i] = S::load_first(row + first, S::least(lanes, head_dim - first)) * factor;
      }
      S::store(to + at, Form::join(terms));
    });
  }

  static void pack_span(Source k, Source v, size_t rows, size_t head_dim, std::byte* span) {
    if (rows < kDenseSpan) std::memset(span, 0, span_bytes(head_dim));
    auto* const keys = reinterpret_cast<Word*>(span);
    for (size_t row = 0; row < rows; ++row)
      pack_row(k.data + row * k.stride, head_dim, 1, keys + row * words_of(head_dim));
    Word* values = keys + key_words(head_dim);
    for (size_t row = 0; row < rows; row += kTerms, values += head_dim) {
      S::each_vector(head_dim, [&](size_t at, size_t lanes) {
        F terms[kTerms];
        TRIGA_UNROLL
        for (size_t i = 0; i < kTerms; ++i)
          terms[i] = row + i < rows ? S::load_first(v.data + (row + i) * v.stride + at, lanes) : F{};
        S::store(values + at, Form::join(terms));
      });
    }
  }

  // For each group: its queries, then its weighted sum of values, both [head_dim][kVectors].
  static size_t scratch_bytes(size_t head_dim) {
    return (2 * kDenseQueries + kLanes) * whole_vectors(head_dim) * sizeof(float);
  }

  static void attend(const DenseHead& head, Source q, Target out, size_t queries, std::byte* scratch) {
    const size_t head_dim = head.head_dim;
    const size_t vectors = whole_vectors(head_dim) * kVectors;
    const size_t count = (queries + kGroup - 1) / kGroup;
    auto* const staging = reinterpret_cast<Word*>(reinterpret_cast<F*>(scratch) + 2 * kGroups * vectors);
    Group groups[kGroups];
    for (size_t i = 0; i < count; ++i) {
      groups[i].start(head, {q.data + i * kGroup * q.stride, q.stride}, queries - i * kGroup,
                      reinterpret_cast<F*>(scratch) + 2 * i * vectors, staging);
    }
    const std::byte* span = head.spans;
    for (size_t key = 0; key < head.keys; key += kDenseSpan, span += span_bytes(head_dim)) {
      for (size_t i = 0; i < count; ++i)
        groups[i].absorb(reinterpret_cast<const Word*>(span), S::least(kDenseSpan, head.keys - key));
    }
    for (size_t i = 0; i < count; ++i)
      groups[i].finish({out.data + i * kGroup * out.stride, out.stride}, queries - i * kGroup);
  }

  // A square of kLanes rows, `stride` words apart.
  TRIGA_INLINE static void transpose(const void* from, size_t stride, F (&to)[kLanes]) {
    const std::byte* rows[kLanes];
    for (size_t i = 0; i < kLanes; ++i) rows[i] = static_cast<const std::byte*>(from) + i * stride * 4;
    transpose_words<S, kLanes>(rows, 0, to);
  }

  // To sums[r], adds vectors[step] times words[r * row_stride + step * step_stride], for each step.
  template <size_t kRows>
  TRIGA_INLINE static void multiply(F (&sums)[kRows][kVectors], const F* vectors, size_t steps,
                                    const Word* words, size_t row_stride, size_t step_stride) {
    _Pragma("GCC unroll 2") for (; steps != 0; --steps, vectors += kVectors, words += step_stride) {
      Words loaded[kVectors];
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) loaded[p] = S::template load<Words>(vectors + p);
      TRIGA_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        const auto word = S::template load<Word>(words + r * row_stride);
        TRIGA_UNROLL
        for (size_t p = 0; p < kVectors; ++p) sums[r][p] = Form::add_product(sums[r][p], loaded[p], word);
      }
    }
  }

  class Group {
   public:
    // Lanes past `queries` are zeros.
    void start(const DenseHead& head, Source q, size_t queries, F* memory, Word* staging) {
      constexpr float kLog2E = 1.44269504F;  // scores are powers of two
      head_dim_ = head.head_dim;
      const size_t stride = whole_vectors(words_of(head_dim_));
      queries_ = memory;
      mixed_ = memory + whole_vectors(head_dim_) * kVectors;
      std::memset(mixed_, 0, whole_vectors(head_dim_) * kVectors * sizeof(F));
      for (size_t p = 0; p < kVectors; ++p) {
        highest_[p] = S::splat(-FLT_MAX);
        totals_[p] = F{};
        if ((p + 1) * kLanes > queries) std::memset(staging, 0, kLanes * stride * sizeof(Word));
        for (size_t row = p * kLanes; row < S::least(queries, (p + 1) * kLanes); ++row)
          pack_row(q.data + row * q.stride, head_dim_, head.scale * kLog2E, staging + row % kLanes * stride);
        for (size_t word = 0; word < stride; word += kLanes) {
          F square[kLanes];
          transpose(staging + word, stride, square);
          for (size_t i = 0; i < kLanes; ++i) queries_[(word + i) * kVectors + p] = square[i];
        }
      }
    }

    [[gnu::noinline]] void absorb(const Word* span, size_t keys) {
      F scores[kDenseSpan * kVectors];
      for (size_t key = 0; key < keys; key += kRun)
        score(span + key * words_of(head_dim_), scores + key * kVectors);
      F decays[kVectors];
      update_softmax(scores, keys, decays);
      const Word* values = span + key_words(head_dim_);
      S::each_run(head_dim_, [&]<size_t kDims>(size_t dim) {
        mix<kDims>(scores, words_of(keys), values + dim, decays, mixed_ + dim * kVectors);
      });
    }

    void finish(Target out, size_t queries) {
      for (size_t p = 0; p < kVectors && p * kLanes < queries; ++p) {
        const F inverse = 1.0F / totals_[p];
        for (size_t dim = 0; dim < head_dim_; ++dim) mixed_[dim * kVectors + p] *= inverse;
        S::each_vector(head_dim_, [&](size_t dim, size_t lanes) {
          F square[kLanes];
          transpose(mixed_ + dim * kVectors + p, kGroup, square);
          for (size_t i = 0; i < S::least(kLanes, queries - p * kLanes); ++i)
            S::store_first(out.data + (p * kLanes + i) * out.stride + dim, square[i], lanes);
        });
      }
    }

   private:
    TRIGA_INLINE void score(const Word* keys, F* scores) const {
      const size_t words = words_of(head_dim_);
      F sums[kRun][kVectors] = {};
      multiply(sums, queries_, words, keys, words, 1);
      TRIGA_UNROLL
      for (size_t r = 0; r < kRun; ++r) {
        TRIGA_UNROLL
        for (size_t p = 0; p < kVectors; ++p) scores[r * kVectors + p] = sums[r][p];
      }
    }

    // Turns scores into words of weights, in place. `decays` shrink the earlier sums to match.
    TRIGA_INLINE void update_softmax(F* scores, size_t keys, F (&decays)[kVectors]) {
      for (size_t p = 0; p < keys % 2 * kVectors; ++p) scores[keys * kVectors + p] = S::splat(-FLT_MAX);
      F highest[kVectors];
      F totals[kVectors] = {};
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) highest[p] = highest_[p];
      for (const F* pair = scores; pair < scores + keys * kVectors; pair += 2 * kVectors) {
        TRIGA_UNROLL
        for (size_t p = 0; p < kVectors; ++p)
          highest[p] = S::max(S::max(pair[p], pair[kVectors + p]), highest[p]);
      }
      F* words = scores;
      for (const F* pair = scores; pair < scores + keys * kVectors; pair += 2 * kVectors) {
        F weights[2 * kVectors];  // [kVectors][2]
        TRIGA_UNROLL
        for (size_t i = 0; i < 2 * kVectors; ++i)
          weights[i] = pair[i % 2 * kVectors + i / 2] - highest[i / 2];
        Form::weigh(weights);
        TRIGA_UNROLL
        for (size_t p = 0; p < kVectors; ++p) totals[p] += weights[2 * p] + weights[2 * p + 1];
        TRIGA_UNROLL
        for (size_t key = 0; key < 2; key += kTerms) {
          TRIGA_UNROLL
          for (size_t p = 0; p < kVectors; ++p) S::store(words++, Form::join_weights(weights + 2 * p + key));
        }
      }
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) decays[p] = highest_[p] - highest[p];
      S::exp2(decays);
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) {
        highest_[p] = highest[p];
        totals_[p] = S::fma(totals_[p], decays[p], totals[p]);
      }
    }

    template <size_t kDims>
    TRIGA_INLINE void mix(const F* weights, size_t words, const Word* values, const F (&decays)[kVectors],
                          F* mixed) const {
      F sums[kDims][kVectors] = {};
      multiply(sums, weights, words, values, 1, head_dim_);
      TRIGA_UNROLL
      for (size_t r = 0; r < kDims; ++r) {
        TRIGA_UNROLL
        for (size_t p = 0; p < kVectors; ++p)
          mixed[r * kVectors + p] = S::fma(mixed[r * kVectors + p], decays[p], sums[r][p]);
      }
    }

    size_t head_dim_;
    F* queries_;           // [words_of(head_dim)][kVectors], scaled
    F* mixed_;             // [head_dim][kVectors]: the weighted sum of values so far
    F highest_[kVectors];  // the score that has weight 1
    F totals_[kVectors];   // the sum of weights so far
  };
};

}  // namespace triga::cpu
