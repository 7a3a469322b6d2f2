#pragma once

#include <span>

#include "formats/vision_config.h"
#include "models/policies/policy_network.h"

namespace triga {

enum class FramePadding { kLeftAndTop, kAround };

// Fits the frame into the tower's square, keeping its shape, as PyTorch's bilinear resize without
// antialiasing does. The rest is black. patches: [PatchGrid's patches, 3, patch, patch], from -1 to 1.
// Throws if the frame is so oblong that nothing of it would be left.
void frame_to_patches(const FrameView& frame, const VisionConfig& config, FramePadding padding,
                      std::span<float> patches);

}  // namespace triga
