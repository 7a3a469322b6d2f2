// What the towers of Qwen2.5-VL and Qwen3-VL are told of an image's patches, whoever runs them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/ops.h"
#include "models/towers/patches.h"

namespace triga {

inline constexpr std::string_view kQwenImagePad = "<|image_pad|>";
inline constexpr uint8_t kPatchRowAxis = 1;
inline constexpr uint8_t kPatchColumnAxis = 2;

// The first half of a head's pairs turn by the patch's row, and the others as fast by its column.
op::RopeAngles qwen_patch_angles(size_t head_dim, double theta);

// As piece_of_image, and the text model gives the tokens their places on the grid.
MediaPiece piece_on_grid(Image image, const VisionConfig& config);

// For a tower that was compiled for one size, to which every image is stretched.
Processor fixed_size_processor(const VisionConfig& config, ImageSize size);

// In most layers of Qwen2.5-VL a patch sees only its window: a square of tokens, which the image's right and
// lower edges may cut off. The tower sorts the patches by window, and its result back again.
struct PatchWindows {
  // `side` is in tokens. With 0, one window holds the image, and the order stays.
  PatchWindows(const PatchGrid& grid, size_t side);

  std::vector<PatchGrid::Place> places;  // of the sorted patches
  std::vector<size_t> ends;              // of each window, among those
};

}  // namespace triga
