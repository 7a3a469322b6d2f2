#pragma once

#include "media/image.h"

namespace triga {

enum class ResizeFilter { kNearest, kBilinear, kBicubic, kLanczos };

// As transformers' image processors do it on 8-bit pixels: the filter widens when it shrinks, and rows are
// resized and rounded before columns.
Image resize(Image image, ImageSize size, ResizeFilter filter);

}  // namespace triga
