// How the tensors of a QAIRT graph hold their numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace triga::qairt {

enum class Element { kBool, kUint8, kInt8, kUint16, kInt16, kInt32, kFloat16, kFloat32 };

// As numpy has them, such as "uint16".
std::string_view name(Element element);
std::optional<Element> parse_element(std::string_view text);

// real = (stored - zero_point) * scale
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

struct Encoding {
  Element element = Element::kFloat32;
  std::optional<Quantization> quantization;  // only for integers of 8 and 16 bits, which may lack it

  size_t bytes() const;
  // False for integers whose meaning is unknown. They can only be passed on.
  bool has_real_values() const;
  bool operator==(const Encoding&) const = default;
};

// These need real values, and memory that is aligned for the element. A value is rounded to the nearest that
// the encoding has, or to the end of its range.
void encode(std::span<const float> values, const Encoding& encoding, std::byte* out);
void decode(const std::byte* in, const Encoding& encoding, std::span<float> values);
void fill_encoded(float value, const Encoding& encoding, std::byte* out, size_t count);

// Whether bytes in one encoding may be taken for the other: they agree, or one does not say what they mean.
bool passes_unchanged(const Encoding& from, const Encoding& to);
// Unless the bytes pass unchanged, both need real values.
void convert(const std::byte* in, const Encoding& from, std::byte* out, const Encoding& to, size_t count);

// What an additive mask holds for a token that is not seen. The NPU may add it in f16, where it must stay
// finite; a quantised mask takes the least that it can hold.
float masked_value(const Encoding& encoding);

}  // namespace triga::qairt
