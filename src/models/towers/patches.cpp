#include "models/towers/patches.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/error.h"
#include "media/resize.h"

namespace triga {
namespace {

void write_patches(const Image& image, const PatchGrid& grid, size_t patch, const PixelConfig& pixels,
                   float* out) {
  std::array<std::array<float, 256>, 3> value_of{};
  for (size_t channel = 0; channel < 3; ++channel) {
    for (size_t byte = 0; byte < 256; ++byte) {
      const double scaled = static_cast<double>(byte) * pixels.scale;
      value_of[channel][byte] =
          static_cast<float>((scaled - pixels.mean[channel]) / pixels.deviation[channel]);
    }
  }
  for (size_t i = 0; i < grid.patches(); ++i) {
    const auto [row, column] = grid.place(i);
    for (size_t channel = 0; channel < 3; ++channel) {
      for (size_t y = row * patch; y < (row + 1) * patch; ++y) {
        const uint8_t* line = &image.rgb[(y * image.size.width + column * patch) * 3 + channel];
        for (size_t x = 0; x < patch; ++x) *out++ = value_of[channel][line[3 * x]];
      }
    }
  }
}

ResizeFilter filter_of(Resample resample) {
  switch (resample) {
    case Resample::kNearest: return ResizeFilter::kNearest;
    case Resample::kLanczos: return ResizeFilter::kLanczos;
    case Resample::kBicubic: return ResizeFilter::kBicubic;
    case Resample::kBilinear: break;
  }
  return ResizeFilter::kBilinear;
}

}  // namespace

void PatchGrid::write_table_rows(std::span<TokenId> table_rows) const {
  for (size_t i = 0; i < patches(); ++i) {
    const auto [row, column] = place(i);
    table_rows[i] = static_cast<TokenId>(row * columns + column);
  }
}

MediaPiece piece_of_image(Image image, const VisionConfig& config) {
  const PatchGrid grid(image.size, config);
  TRIGA_CHECK(grid.patches() != 0 && grid.rows % grid.merge == 0 && grid.columns % grid.merge == 0);
  auto fill = [image = std::make_shared<const Image>(std::move(image)), grid, patch = config.patch,
               pixels = config.pixels](const EncoderInput& input) {
    write_patches(*image, grid, patch, pixels, input.values[0]);
    grid.write_table_rows(input.table_rows);
  };
  return {.rows = grid.patches(), .tokens = grid.tokens(), .fill = std::move(fill)};
}

Image resize_for(const VisionConfig& config, Image image, ImageSize size) {
  return resize(std::move(image), size, filter_of(config.pixels.resample));
}

Image crop(const Image& image, size_t left, size_t top, ImageSize size) {
  TRIGA_CHECK(left < image.size.width && top < image.size.height);
  Image part{{std::min(size.width, image.size.width - left), std::min(size.height, image.size.height - top)}};
  part.rgb.reserve(part.size.width * part.size.height * 3);
  for (size_t y = top; y < top + part.size.height; ++y) {
    const uint8_t* line = &image.rgb[(y * image.size.width + left) * 3];
    part.rgb.insert(part.rgb.end(), line, line + part.size.width * 3);
  }
  return part;
}

Image plain_image(ImageSize size) { return {size, std::vector<uint8_t>(size.width * size.height * 3, 192)}; }

}  // namespace triga
