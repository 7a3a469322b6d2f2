#include "media/orientation.h"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace triga {
namespace {

// EXIF is a TIFF file: a byte order, then a directory of 12-byte entries. 0 if it gives no orientation.
uint64_t exif_orientation(FileBytes exif) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  constexpr uint64_t kOrientationTag = 0x112;
  constexpr uint64_t kLongType = 4;
  if (has_at(exif, 0, kPrefix)) exif = exif.subspan(kPrefix.size());
  const bool big_endian = has_at(exif, 0, "MM");
  if (!big_endian && !has_at(exif, 0, "II")) return 0;
  const auto number = [&](size_t offset, size_t width) { return number_at(exif, offset, width, big_endian); };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) == kOrientationTag)
      return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return 0;
}

}  // namespace

Image turn_upright(Image image, FileBytes exif) {
  const uint64_t orientation = exif_orientation(exif);
  if (orientation < 2 || orientation > 8) return image;
  // Of the stored image: whether its rows become columns, and which of its axes run backwards.
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [width, height] = image.size;
  Image upright{transposed ? ImageSize{height, width} : image.size, std::vector<uint8_t>(image.rgb.size())};

  constexpr size_t kStrip = 64;  // columns at a time, so that the rows that they become stay in the cache
  for (size_t first = 0; first < width; first += kStrip) {
    for (size_t y = 0; y < height; ++y) {
      const size_t down = from_bottom ? height - 1 - y : y;
      for (size_t x = first; x < std::min(first + kStrip, width); ++x) {
        const size_t across = from_right ? width - 1 - x : x;
        const size_t place = transposed ? across * height + down : down * width + across;
        std::memcpy(&upright.rgb[place * 3], &image.rgb[(y * width + x) * 3], 3);
      }
    }
  }
  return upright;
}

}  // namespace triga
