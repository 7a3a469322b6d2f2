#include "models/towers/qwen_patches.h"

#include <algorithm>
#include <string>
#include <utility>

#include "models/rope.h"
#include "models/towers/vision.h"

namespace triga {

op::RopeAngles qwen_patch_angles(size_t head_dim, double theta) {
  const std::vector<float> frequencies =
      rope_angles({.theta = theta, .rotary_dim = head_dim / 2}).frequencies;
  op::RopeAngles angles;
  for (const uint8_t axis : {kPatchRowAxis, kPatchColumnAxis}) {
    angles.frequencies.insert(angles.frequencies.end(), frequencies.begin(), frequencies.end());
    angles.axes.resize(angles.frequencies.size(), axis);
  }
  return angles;
}

MediaPiece piece_on_grid(Image image, const VisionConfig& config) {
  const PatchGrid grid(image.size, config);
  MediaPiece piece = piece_of_image(std::move(image), config);
  piece.grid_width = grid.columns / grid.merge;
  return piece;
}

Processor fixed_size_processor(const VisionConfig& config, ImageSize size) {
  auto prepare = [config, size](const MediaFile& file, size_t /*number*/) -> PreparedMedia {
    MediaPiece piece = piece_on_grid(resize_for(config, decode_image(file), size), config);
    return {repeated(kQwenImagePad, piece.tokens), {std::move(piece)}};
  };
  return {.marker = std::string(kQwenImagePad),
          .placeholder = std::string(kQwenImagePad),
          .prepare = std::move(prepare),
          .sample = piece_on_grid(plain_image(size), config)};
}

PatchWindows::PatchWindows(const PatchGrid& grid, size_t side) {
  const size_t height = grid.rows / grid.merge;
  const size_t width = grid.columns / grid.merge;
  const size_t merged = grid.merge * grid.merge;
  if (side == 0) side = std::max(height, width);
  places.reserve(grid.patches());
  for (size_t top = 0; top < height; top += side) {
    for (size_t left = 0; left < width; left += side) {
      const size_t right = std::min(left + side, width);
      for (size_t y = top; y < std::min(top + side, height); ++y) {
        for (size_t i = (y * width + left) * merged; i < (y * width + right) * merged; ++i)
          places.push_back(grid.place(i));
      }
      ends.push_back(places.size());
    }
  }
}

}  // namespace triga
