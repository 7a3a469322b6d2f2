#include "support/random_tensor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/blocks.h"
#include "base/error.h"
#include "base/float16.h"
#include "base/quantize.h"

namespace triga::test {
namespace {

struct HalfField {
  size_t offset;
  float deviation;  // that gives values a deviation of about 1
};

std::vector<HalfField> half_fields(DType dtype) {
  switch (dtype) {
    case DType::kQ8_0: return {{offsetof(BlockQ8_0, scale), 1.0F / 74}};
    case DType::kQ4_0: return {{offsetof(BlockQ4_0, scale), 1.0F / 5}};
    case DType::kQ4_1: return {{offsetof(BlockQ4_1, scale), 1.0F / 12}, {offsetof(BlockQ4_1, minimum), 0.7F}};
    case DType::kQ6_K: return {{offsetof(BlockQ6_K, scale), 1.0F / 1400}};
    default: return {};
  }
}

}  // namespace

std::vector<float> random_floats(std::mt19937& random, size_t count, float deviation) {
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

Tensor random_tensor(std::mt19937& random, DType dtype, Shape shape, float deviation, std::string name) {
  const Tensor outline{.shape = shape};
  const size_t count = outline.rows() * outline.columns();
  std::vector<std::byte> bytes(byte_size(dtype, count));
  if (!is_quantized(dtype)) {
    const bool fits = quantize(dtype, random_floats(random, count, deviation), bytes.data());
    TRIGA_CHECK(fits);
  } else {
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random()); });
    for (const HalfField field : half_fields(dtype)) {
      for (size_t at = field.offset; at < bytes.size(); at += info(dtype).block_bytes) {
        const uint16_t half = float_to_f16(random_floats(random, 1, deviation * field.deviation)[0]);
        std::memcpy(&bytes[at], &half, sizeof half);
      }
    }
  }
  return make_tensor(std::move(name), dtype, std::move(shape), std::move(bytes));
}

}  // namespace triga::test
