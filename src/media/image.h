// JPEG, PNG and WebP, told apart by content.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "media/media_file.h"

namespace triga {

struct ImageSize {
  size_t width = 0;
  size_t height = 0;

  bool operator==(const ImageSize&) const = default;
};

struct Image {
  ImageSize size;
  std::vector<uint8_t> rgb;  // [height, width, 3]
};

// Upright, and with any alpha laid on white. Limits are checked from the header, and animations are
// refused. Errors name the file.
Image decode_image(const MediaFile& file);

}  // namespace triga
