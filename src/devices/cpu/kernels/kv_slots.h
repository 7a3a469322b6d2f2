// Finding and writing a token's place in the paged cache. KvHead describes the layout.
#pragma once

#include <type_traits>

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

// Element: float, uint16_t for f16, or int8_t for Q8_0's codes.
template <class S, class Element>
struct KvSlots {
  using F = typename S::F;
  using I = typename S::I;
  static constexpr size_t kLanes = S::kLanes;
  static constexpr bool kScaled = std::is_same_v<Element, int8_t>;
  static constexpr size_t kScaleGroup = 32;

  // Codes are still to be scaled.
  TRIGA_INLINE static F load(const Element* from) {
    if constexpr (kScaled) {
      return S::to_float(S::load_i8(from));
    } else if constexpr (std::is_same_v<Element, float>) {
      return S::load(from);
    } else {
      return S::load_f16(from);
    }
  }

  // Walks the slots of a sequence through its blocks.
  class Cursor {
   public:
    Cursor(const KvHead& kv, size_t slot)
        : kv_(kv), block_(kv.blocks + slot / kv.block_tokens), offset_(slot % kv.block_tokens) {}

    Element* key() const { return start() + offset_; }  // its values are block_tokens apart
    Element* value() const { return start() + kv_.head_dim * kv_.block_tokens + offset_ * kv_.value_stride; }
    // The key's groups and then the value's, block_tokens apart.
    uint16_t* scales() const {
      return reinterpret_cast<uint16_t*>(start() + (kv_.head_dim + kv_.value_stride) * kv_.block_tokens) +
             offset_;
    }

    // To no further than the start of the next block.
    void advance(size_t slots = 1) {
      offset_ += slots;
      if (offset_ != kv_.block_tokens) return;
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
      float key_factor = 1;
      float value_factor = 1;
      S::each_vector(kv.head_dim, [&](size_t at, size_t lanes) {
        if (kScaled && at % kScaleGroup == 0) {
          key_factor = set_scale(k + at, slot.scales()[at / kScaleGroup * kv.block_tokens]);
          value_factor = set_scale(v + at, slot.scales()[(kv.head_dim + at) / kScaleGroup * kv.block_tokens]);
        }
        put(value + at, S::load_first(v + at, lanes), value_factor);
        Element narrowed[kLanes];
        put(narrowed, S::load_first(k + at, lanes), key_factor);
        for (size_t i = 0; i < lanes; ++i) key[(at + i) * kv.block_tokens] = narrowed[i];
      });
    }
  }

  static void fetch(const KvHead& kv, size_t first_slot, size_t tokens, float* k, float* v, size_t stride) {
    Cursor slot(kv, first_slot);
    for (size_t t = 0; t < tokens; ++t, k += stride, v += stride, slot.advance()) {
      S::each_vector(kv.head_dim, [&](size_t at, size_t lanes) {
        Element key[kLanes] = {};
        for (size_t i = 0; i < lanes; ++i) key[i] = slot.key()[(at + i) * kv.block_tokens];
        S::store_first(k + at, load(key) * scale_of(kv, slot, at), lanes);
        S::store_first(v + at, load(slot.value() + at) * scale_of(kv, slot, kv.head_dim + at), lanes);
      });
    }
  }

 private:
  // `column` counts through the key and then the value.
  TRIGA_INLINE static F scale_of(const KvHead& kv, const Cursor& slot, size_t column) {
    if constexpr (!kScaled) return S::splat(1.0F);
    uint16_t halves[kLanes];
    for (uint16_t& half : halves) half = slot.scales()[column / kScaleGroup * kv.block_tokens];
    return S::load_f16(halves);
  }

  // Returns what turns the group's values into codes.
  static float set_scale(const float* group, uint16_t& stored) {
    const float scale = S::template largest_magnitude<kScaleGroup>(group) / 127;
    uint16_t halves[kLanes];
    S::store_f16(halves, S::splat(scale));
    stored = halves[0];
    return scale > 1e-30F ? 1 / scale : 0;  // any smaller is 0 as an f16
  }

  TRIGA_INLINE static void put(Element* to, F values, float factor) {
    if constexpr (kScaled) {
      const F exact = values * factor;
      const I whole = __builtin_convertvector(exact, I);
      const F rest = exact - S::to_float(whole);
      S::store_i8(to, whole + ((rest >= 0.5F) & 1) - ((rest <= -0.5F) & 1));  // halves go away from 0
    } else if constexpr (std::is_same_v<Element, float>) {
      S::store(to, values);
    } else {
      S::store_f16(to, values);
    }
  }
};

}  // namespace triga::cpu
