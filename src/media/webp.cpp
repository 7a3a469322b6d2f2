#include <webp/decode.h>

#include "media/file_type.h"
#include "media/image_codecs.h"

namespace triga {
namespace {

FileBytes webp_exif(FileBytes bytes) {
  for (size_t chunk = 12; chunk + 8 <= bytes.size();) {
    const size_t size = little_endian_at(bytes, chunk + 4, 4);
    if (size > bytes.size() - chunk - 8) break;
    if (has_at(bytes, chunk, "EXIF")) return bytes.subspan(chunk + 8, size);
    chunk += 8 + size + size % 2;
  }
  return {};
}

}  // namespace

StoredImage decode_webp(const MediaFile& file, FileBytes bytes) {
  if (8 + little_endian_at(bytes, 4, 4) > bytes.size()) fail_as_cut_off(file);
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(data, bytes.size(), &features) != VP8_STATUS_OK)
    fail_as_damaged(file, "its header is not valid");
  if (features.has_animation != 0) fail_as_animated(file);

  const bool alpha = features.has_alpha != 0;
  StoredImage image(file, {static_cast<size_t>(features.width), static_cast<size_t>(features.height)},
                    alpha ? StoredImage::Layout::kRgba : StoredImage::Layout::kRgb);
  const auto decode = alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(data, bytes.size(), image.pixels.data(), image.pixels.size(),
             static_cast<int>(image.row_bytes())) == nullptr) {
    fail_as_damaged(file, "its pixels cannot be decoded");
  }
  image.exif = webp_exif(bytes);
  return image;
}

}  // namespace triga
