// The decoder of each image format, and what they share.
#pragma once

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "media/file_bytes.h"
#include "media/image.h"

namespace triga {

// Pixels in the file's own order.
struct StoredImage {
  enum class Layout { kRgb, kRgba, kInvertedCmyk };

  // Refuses a size that is past the limits, and allocates the pixels.
  StoredImage(const MediaFile& file, ImageSize size, Layout layout);

  size_t row_bytes() const { return size.width * (layout == Layout::kRgb ? 3 : 4); }
  uint8_t* row(size_t y) { return pixels.data() + y * row_bytes(); }

  ImageSize size;
  Layout layout;
  std::vector<uint8_t> pixels;
  FileBytes exif;  // within the file; may be empty
};

StoredImage decode_jpeg(const MediaFile& file, FileBytes bytes);
StoredImage decode_png(const MediaFile& file, FileBytes bytes);
StoredImage decode_webp(const MediaFile& file, FileBytes bytes);

[[noreturn]] void fail_as_animated(const MediaFile& file);

// libjpeg and libpng report an error by a long jump, which skips destructors: `calls` must hold nothing that
// has one. False if they jumped.
template <class Calls>
bool completes(std::jmp_buf& escape, Calls calls) {
  if (setjmp(escape) != 0) return false;
  calls();
  return true;
}

}  // namespace triga
