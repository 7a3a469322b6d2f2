// The input is an image file. fuzz_seeds.py writes a corpus to start from.
#include "media/fuzz_file.h"
#include "media/resize.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace triga;
  test::use_or_refuse(MediaKind::kImage, data, size, [&](const MediaFile& file) {
    const Image image = decode_image(file);
    TRIGA_CHECK(!image.rgb.empty() && image.rgb.size() == image.size.width * image.size.height * 3);
    const ImageSize target{1 + size % 37, 1 + size % 41};
    TRIGA_CHECK(resize(image, target, static_cast<ResizeFilter>(size % 4)).size == target);
  });
  return 0;
}
