#include "media/image.h"

#include <utility>

#include "base/error.h"
#include "media/file_type.h"
#include "media/image_codecs.h"
#include "media/orientation.h"

namespace triga {
namespace {

constexpr size_t kMaxImageSide = 32768;
constexpr size_t kMaxImagePixels = size_t{1} << 26;
constexpr size_t kMaxRequestPixels = size_t{1}
                                     << 28;  // a few kilobytes can hold an image of the largest size

// a * b / 255, rounded.
uint8_t scale_byte(unsigned a, unsigned b) { return static_cast<uint8_t>((a * b + 127) / 255); }

Image to_rgb(StoredImage stored) {
  if (stored.layout == StoredImage::Layout::kRgb) return {stored.size, std::move(stored.pixels)};
  const size_t count = stored.size.width * stored.size.height;
  const bool alpha = stored.layout == StoredImage::Layout::kRgba;
  uint8_t* pixels = stored.pixels.data();
  for (size_t i = 0; i < count; ++i) {  // in place: a pixel only moves towards the front
    const uint8_t fourth = pixels[i * 4 + 3];
    for (size_t channel = 0; channel < 3; ++channel) {
      const uint8_t value = pixels[i * 4 + channel];
      pixels[i * 3 + channel] = alpha ? 255 - scale_byte(255 - value, fourth) : scale_byte(value, fourth);
    }
  }
  stored.pixels.resize(count * 3);
  return {stored.size, std::move(stored.pixels)};
}

StoredImage decode_stored(const MediaFile& file) {
  const auto [type, bytes] = identify(file, MediaKind::kImage);
  if (type == FileType::kJpeg) return decode_jpeg(file, bytes);
  return type == FileType::kPng ? decode_png(file, bytes) : decode_webp(file, bytes);
}

}  // namespace

StoredImage::StoredImage(const MediaFile& file, ImageSize stored_size, Layout stored_layout)
    : size(stored_size), layout(stored_layout) {
  if (size.width > kMaxImageSide || size.height > kMaxImageSide ||
      size.width * size.height > kMaxImagePixels) {
    fail(ErrorKind::kLimitExceeded,
         "{} has {} x {} pixels. The limit is {} pixels, and {} on a side. Scale it down.", file.name,
         size.width, size.height, kMaxImagePixels, kMaxImageSide);
  }
  if (size.width == 0 || size.height == 0) fail_as_damaged(file, "it has no pixels");
  if (file.request_pixels) *file.request_pixels += size.width * size.height;
  if (file.request_pixels && *file.request_pixels > kMaxRequestPixels) {
    fail(ErrorKind::kLimitExceeded,
         "with {}, the request's images have {} pixels, and the limit is {}. Scale them down.", file.name,
         *file.request_pixels, kMaxRequestPixels);
  }
  pixels.resize(row_bytes() * size.height);
}

void fail_as_animated(const MediaFile& file) {
  fail(ErrorKind::kUnsupported, "{} is an animation. Give one frame of it as a still image.", file.name);
}

Image decode_image(const MediaFile& file) {
  StoredImage stored = decode_stored(file);
  const FileBytes exif = stored.exif;
  return turn_upright(to_rgb(std::move(stored)), exif);
}

}  // namespace triga
