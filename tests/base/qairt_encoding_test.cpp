#include "base/qairt_encoding.h"

#include <array>
#include <limits>

#include <gmock/gmock.h>

namespace triga::qairt {
namespace {

template <class Stored>
std::vector<Stored> stored_as(const Encoding& encoding, const std::vector<float>& values) {
  std::vector<Stored> stored(values.size());
  encode(values, encoding, reinterpret_cast<std::byte*>(stored.data()));
  return stored;
}

// As ONNX's QuantizeLinear defines it.
TEST(QairtEncoding, RoundsHalvesToEvenAndSaturates) {
  const std::vector<float> values = {
      0, 0.25F, 0.75F, -1, 1e30F, -1e30F, std::numeric_limits<float>::quiet_NaN()};
  EXPECT_THAT(stored_as<uint8_t>({Element::kUint8, Quantization{0.5F, 128}}, values),
              testing::ElementsAre(128, 128, 130, 126, 255, 0, 0));
  EXPECT_THAT(stored_as<int16_t>({Element::kInt16, Quantization{0.5F, -3}}, values),
              testing::ElementsAre(-3, -3, -1, -5, 32767, -32768, -32768));
}

TEST(QairtEncoding, ConvertsOnlyBetweenKnownMeanings) {
  const std::array<uint8_t, 3> bytes = {0, 10, 200};
  const auto converted = [&](const Encoding& from, const Encoding& to) {
    std::array<uint8_t, 3> out{};
    convert(reinterpret_cast<const std::byte*>(bytes.data()), from, reinterpret_cast<std::byte*>(out.data()),
            to, out.size());
    return out;
  };
  const Encoding known{Element::kUint8, Quantization{1, 10}};
  EXPECT_THAT(converted(known, {Element::kUint8, Quantization{2, 100}}), testing::ElementsAre(95, 100, 195));
  EXPECT_EQ(converted(known, {Element::kUint8}), bytes);
  EXPECT_FALSE(passes_unchanged({Element::kUint8}, {Element::kUint16}));
}

TEST(QairtEncoding, AMaskIsAsLowAsStaysFinite) {
  const Encoding quantised{Element::kUint16, Quantization{1, 65535}};
  EXPECT_THAT(stored_as<uint16_t>(quantised, {masked_value(quantised), 0}), testing::ElementsAre(0, 65535));
  const Encoding half{Element::kFloat16};
  std::array<uint16_t, 5> stored{};
  fill_encoded(masked_value(half), half, reinterpret_cast<std::byte*>(stored.data()), stored.size());
  std::array<float, 5> values{};
  decode(reinterpret_cast<const std::byte*>(stored.data()), half, values);
  EXPECT_THAT(values, testing::Each(-1000));
}

}  // namespace
}  // namespace triga::qairt
