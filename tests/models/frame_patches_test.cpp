// tests/models/test_policies.py compares the resize with LeRobot's, for bytes with their channels last.
#include "models/policies/frame_patches.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include <gmock/gmock.h>

#include "models/towers/patches.h"
#include "support/new_count.h"

namespace triga::test {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

// Wider than one strip of columns.
VisionConfig wide_tower() { return {.patch = 6, .image_size = 264, .merge = 2}; }

template <class Pixel>
std::vector<float> patches_of(const std::vector<Pixel>& pixels, ImageSize size, bool channels_first,
                              FramePadding padding) {
  const VisionConfig config = wide_tower();
  std::vector<float> patches(3 * config.image_size * config.image_size, 99);
  const size_t allocations = calls_to_new();
  frame_to_patches({size, std::span(pixels), channels_first}, config, padding, patches);
  EXPECT_EQ(calls_to_new(), allocations);
  return patches;
}

template <class Pixel>
std::vector<Pixel> with_channels_first(const std::vector<Pixel>& pixels) {
  std::vector<Pixel> planes(pixels.size());
  for (size_t i = 0; i < pixels.size(); ++i) planes[i % 3 * (pixels.size() / 3) + i / 3] = pixels[i];
  return planes;
}

std::vector<uint8_t> random_frame(ImageSize size) {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(3 * size.width * size.height);
  std::ranges::generate(bytes, [&] { return static_cast<uint8_t>(random()); });
  return bytes;
}

TEST(FramePatches, EveryLayoutGivesTheSamePatches) {
  for (const ImageSize size : {ImageSize{1, 1}, {2, 301}, {97, 40}, {400, 333}}) {
    const std::vector<uint8_t> bytes = random_frame(size);
    std::vector<float> floats(bytes.size());
    std::ranges::transform(bytes, floats.begin(), [](float byte) { return byte / 255; });
    for (const FramePadding padding : {FramePadding::kLeftAndTop, FramePadding::kAround}) {
      const std::vector<float> of_bytes = patches_of(bytes, size, false, padding);
      const std::vector<float> of_floats = patches_of(floats, size, false, padding);
      EXPECT_LE(std::ranges::max(of_bytes), 1.000001F);
      EXPECT_TRUE(
          std::ranges::equal(of_bytes, of_floats, [](float a, float b) { return std::abs(a - b) < 1e-6F; }));
      EXPECT_TRUE(patches_of(with_channels_first(bytes), size, true, padding) == of_bytes);
      EXPECT_TRUE(patches_of(with_channels_first(floats), size, true, padding) == of_floats);
    }
  }
}

TEST(FramePatches, AFrameOfTheTowersSizeIsCutAsAnImageIs) {
  const ImageSize size{wide_tower().image_size, wide_tower().image_size};
  const std::vector<uint8_t> bytes = random_frame(size);
  const MediaPiece piece = piece_of_image({size, bytes}, wide_tower());
  std::vector<float> expected(bytes.size());
  std::vector<TokenId> table_rows(piece.rows);
  float* const values = expected.data();
  piece.fill({.table_rows = table_rows, .values = {&values, 1}});
  EXPECT_THAT(patches_of(bytes, size, false, FramePadding::kAround), Pointwise(FloatNear(1e-6F), expected));
}

}  // namespace
}  // namespace triga::test
