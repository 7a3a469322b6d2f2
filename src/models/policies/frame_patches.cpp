#include "models/policies/frame_patches.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "base/error.h"
#include "models/towers/patches.h"

namespace triga {
namespace {

// One axis of the resize. Steps are counted in values.
struct FrameAxis {
  size_t length = 0;  // in the frame
  size_t step = 0;    // from one of its pixels to the next
  size_t resized = 0;
  size_t margin = 0;  // the padding before it
  // In the patches: from one pixel to the next in a patch, one patch to the next in a token, and one token
  // to the next.
  size_t pixel_step = 0;
  size_t patch_step = 0;
  size_t token_step = 0;
};

// A row or a column of the result. A pixel's offsets are the sums of its row's and its column's.
struct FrameLine {
  size_t before = 0;
  size_t after = 0;
  float share = 0;  // of `after`
  size_t target = 0;
};

FrameLine frame_line(const FrameAxis& axis, size_t index, const VisionConfig& config) {
  // In floats, as PyTorch has it.
  const float scale = static_cast<float>(axis.length) / static_cast<float>(axis.resized);
  const float place = std::max(scale * (static_cast<float>(index) + 0.5F) - 0.5F, 0.0F);
  const size_t before = std::min(static_cast<size_t>(place), axis.length - 1);
  const size_t pixel = axis.margin + index;
  const size_t patch = pixel / config.patch;
  return {.before = before * axis.step,
          .after = std::min(before + 1, axis.length - 1) * axis.step,
          .share = std::min(place - static_cast<float>(before), 1.0F),
          .target = pixel % config.patch * axis.pixel_step + patch % config.merge * axis.patch_step +
                    patch / config.merge * axis.token_step};
}

template <class Pixel>
void resize_into_patches(const Pixel* pixels, size_t channel_step, const FrameAxis& across,
                         const FrameAxis& down, const VisionConfig& config, float* patches) {
  constexpr float kGain = std::is_same_v<Pixel, float> ? 2.0F : 2.0F / 255;
  const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
  std::array<FrameLine, 256> columns;
  for (size_t first = 0; first < across.resized; first += columns.size()) {
    const std::span strip(columns.data(), std::min(columns.size(), across.resized - first));
    for (size_t x = 0; x < strip.size(); ++x) strip[x] = frame_line(across, first + x, config);
    for (size_t y = 0; y < down.resized; ++y) {
      const FrameLine row = frame_line(down, y, config);
      for (size_t channel = 0; channel < 3; ++channel) {
        const Pixel* above = pixels + channel * channel_step + row.before;
        const Pixel* below = pixels + channel * channel_step + row.after;
        float* out = patches + channel * config.patch * config.patch + row.target;
        for (const FrameLine& column : strip) {
          const float top = blend(above[column.before], above[column.after], column.share);
          const float bottom = blend(below[column.before], below[column.after], column.share);
          out[column.target] = blend(top, bottom, row.share) * kGain - 1;
        }
      }
    }
  }
}

// The arithmetic is LeRobot's, in which a last bit can cost even the longer edge a pixel.
ImageSize size_within_square(ImageSize size, size_t side) {
  const double ratio = static_cast<double>(std::max(size.width, size.height)) / static_cast<double>(side);
  return {static_cast<size_t>(static_cast<double>(size.width) / ratio),
          static_cast<size_t>(static_cast<double>(size.height) / ratio)};
}

}  // namespace

void frame_to_patches(const FrameView& frame, const VisionConfig& config, FramePadding padding,
                      std::span<float> patches) {
  const auto [width, height] = frame.size;
  const size_t side = config.image_size;
  TRIGA_CHECK(width != 0 && height != 0);
  TRIGA_CHECK(side % (config.patch * config.merge) == 0 && patches.size() == 3 * side * side);
  const ImageSize resized = size_within_square(frame.size, side);
  if (resized.width == 0 || resized.height == 0) {
    fail(ErrorKind::kInvalidArgument,
         "a view of {}x{} is too oblong: nothing of it is left at the policy's size of {}x{}", width, height,
         side, side);
  }
  if (resized != ImageSize{side, side}) std::ranges::fill(patches, -1.0F);

  const auto margin = [&](size_t length) {
    return padding == FramePadding::kAround ? (side - length) / 2 : side - length;
  };
  const size_t pixel_step = frame.channels_first ? 1 : 3;
  const size_t patch = patch_values(config);
  const size_t token = config.merge * config.merge * patch;
  const FrameAxis across{.length = width,
                         .step = pixel_step,
                         .resized = resized.width,
                         .margin = margin(resized.width),
                         .pixel_step = 1,
                         .patch_step = patch,
                         .token_step = token};
  const FrameAxis down{.length = height,
                       .step = width * pixel_step,
                       .resized = resized.height,
                       .margin = margin(resized.height),
                       .pixel_step = config.patch,
                       .patch_step = config.merge * patch,
                       .token_step = config.patches_a_side() / config.merge * token};
  std::visit(
      [&](auto pixels) {
        TRIGA_CHECK(pixels.size() == 3 * width * height);
        resize_into_patches(pixels.data(), frame.channels_first ? width * height : 1, across, down, config,
                            patches.data());
      },
      frame.pixels);
}

}  // namespace triga
