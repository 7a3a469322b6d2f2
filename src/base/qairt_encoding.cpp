#include "base/qairt_encoding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/float16.h"

namespace triga::qairt {
namespace {

struct ElementFacts {
  std::string_view name;
  size_t bytes;
};

constexpr std::array<ElementFacts, 8> kElements = {{{"bool", 1},
                                                    {"uint8", 1},
                                                    {"int8", 1},
                                                    {"uint16", 2},
                                                    {"int16", 2},
                                                    {"int32", 4},
                                                    {"float16", 2},
                                                    {"float32", 4}}};

// Calls `use` with a zero of the integer type.
template <class Use>
void with_integer(Element element, Use use) {
  switch (element) {
    case Element::kBool:
    case Element::kUint8: return use(uint8_t{});
    case Element::kInt8: return use(int8_t{});
    case Element::kUint16: return use(uint16_t{});
    default: TRIGA_CHECK(element == Element::kInt16); return use(int16_t{});
  }
}

}  // namespace

std::string_view name(Element element) { return kElements[static_cast<size_t>(element)].name; }

std::optional<Element> parse_element(std::string_view text) {
  const auto found = std::ranges::find(kElements, text, &ElementFacts::name);
  if (found == kElements.end()) return std::nullopt;
  return static_cast<Element>(found - kElements.begin());
}

size_t Encoding::bytes() const { return kElements[static_cast<size_t>(element)].bytes; }

bool Encoding::has_real_values() const {
  return quantization || element == Element::kBool || element == Element::kFloat16 ||
         element == Element::kFloat32;
}

void encode(std::span<const float> values, const Encoding& encoding, std::byte* out) {
  TRIGA_CHECK(encoding.has_real_values());
  if (encoding.element == Element::kFloat32) {
    std::ranges::copy(values, reinterpret_cast<float*>(out));
  } else if (encoding.element == Element::kFloat16) {
    std::ranges::transform(values, reinterpret_cast<uint16_t*>(out), float_to_f16);
  } else {
    const Quantization by = encoding.quantization.value_or(Quantization());
    with_integer(encoding.element, [&]<class Integer>(Integer) {
      constexpr float kLeast = std::numeric_limits<Integer>::min();
      constexpr float kMost = std::numeric_limits<Integer>::max();
      std::ranges::transform(values, reinterpret_cast<Integer*>(out), [=](float value) {
        const float steps = std::rint(value / by.scale) + static_cast<float>(by.zero_point);
        return static_cast<Integer>(steps > kLeast ? std::min(steps, kMost) : kLeast);  // NaN too
      });
    });
  }
}

void decode(const std::byte* in, const Encoding& encoding, std::span<float> values) {
  TRIGA_CHECK(encoding.has_real_values());
  if (encoding.element == Element::kFloat32) {
    std::copy_n(reinterpret_cast<const float*>(in), values.size(), values.begin());
  } else if (encoding.element == Element::kFloat16) {
    std::ranges::transform(std::span(reinterpret_cast<const uint16_t*>(in), values.size()), values.begin(),
                           f16_to_float);
  } else {
    const Quantization by = encoding.quantization.value_or(Quantization());
    with_integer(encoding.element, [&]<class Integer>(Integer) {
      std::ranges::transform(std::span(reinterpret_cast<const Integer*>(in), values.size()), values.begin(),
                             [by](Integer stored) {
                               return (static_cast<float>(stored) - static_cast<float>(by.zero_point)) *
                                      by.scale;
                             });
    });
  }
}

void fill_encoded(float value, const Encoding& encoding, std::byte* out, size_t count) {
  if (count == 0) return;
  encode({&value, 1}, encoding, out);
  const size_t bytes = count * encoding.bytes();
  for (size_t done = encoding.bytes(); done < bytes; done *= 2)
    std::memcpy(out + done, out, std::min(done, bytes - done));
}

bool passes_unchanged(const Encoding& from, const Encoding& to) {
  return from == to || (from.element == to.element && !(from.has_real_values() && to.has_real_values()));
}

void convert(const std::byte* in, const Encoding& from, std::byte* out, const Encoding& to, size_t count) {
  if (passes_unchanged(from, to)) {
    std::copy_n(in, count * from.bytes(), out);
    return;
  }
  std::array<float, 1024> buffer{};
  for (size_t done = 0; done < count; done += buffer.size()) {
    const auto values = std::span(buffer).first(std::min(buffer.size(), count - done));
    decode(in + done * from.bytes(), from, values);
    encode(values, to, out + done * to.bytes());
  }
}

float masked_value(const Encoding& encoding) {
  return encoding.quantization ? -std::numeric_limits<float>::infinity() : -1000;
}

}  // namespace triga::qairt
