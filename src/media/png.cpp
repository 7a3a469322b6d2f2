#include <algorithm>
#include <cstdio>
#include <cstring>
#include <new>

#include <png.h>

#include "base/arithmetic.h"
#include "media/file_type.h"
#include "media/image_codecs.h"

namespace triga {
namespace {

// Checks that the chunks run to their end, and gives the EXIF block, which may lie after the pixels.
FileBytes survey_png_chunks(const MediaFile& file, FileBytes bytes) {
  constexpr size_t kFraming = 12;  // length, type and checksum
  FileBytes exif;
  for (FileBytes rest = bytes.subspan(8);;) {
    const size_t size = big_endian_at(rest, 0, 4);
    if (kFraming + size > rest.size()) fail_as_cut_off(file);
    if (has_at(rest, 4, "IEND")) return exif;
    if (has_at(rest, 4, "eXIf")) exif = rest.subspan(8, size);
    if (has_at(rest, 4, "acTL") && big_endian_at(rest, 8, 4) > 1) fail_as_animated(file);
    rest = rest.subspan(kFraming + size);
  }
}

class PngDecoder {
 public:
  PngDecoder(const MediaFile& file, FileBytes bytes) : file_(file), unread_(bytes) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  StoredImage decode() {
    call([&] {
      png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, png_const_charp) {});
      info_ = png_create_info_struct(png_);
    });
    if (info_ == nullptr) throw std::bad_alloc();
    call([&] {
      png_set_read_fn(png_, this, on_read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // ours apply
      // Skips all that the pixels do not need, so that text and profiles are never inflated.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
    const bool alpha = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                       png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
    StoredImage image(file_, {png_get_image_width(png_, info_), png_get_image_height(png_, info_)},
                      alpha ? StoredImage::Layout::kRgba : StoredImage::Layout::kRgb);
    call([&] { read_pixels(image); });
    return image;
  }

 private:
  void read_pixels(StoredImage& image) {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_gray_to_rgb(png_);
    const size_t rows = image.size.height * static_cast<size_t>(png_set_interlace_handling(png_));
    png_read_update_info(png_, info_);
    if (png_get_rowbytes(png_, info_) != image.row_bytes())
      png_error(png_, "its colour type is inconsistent");
    for (size_t row = 0; row < rows; ++row) {
      // With the last row, libpng inflates all that is left, which may be a thousand times its size.
      if (row == rows - 1)
        unread_ = unread_.first(std::min(unread_.size(), 4 * image.row_bytes() + 64 * kKiB));
      png_read_row(png_, image.row(row % image.size.height), nullptr);
    }
  }

  [[noreturn]] static void stop(png_structp png, png_const_charp message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    std::snprintf(self.cause_, sizeof self.cause_, "%s", message);
    std::longjmp(self.escape_, 1);
  }

  static void on_read(png_structp png, png_bytep out, size_t count) {
    FileBytes& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "it holds far more data than its size calls for");
    std::memcpy(out, unread.data(), count);
    unread = unread.subspan(count);
  }

  template <class Calls>
  void call(Calls calls) {
    if (!completes(escape_, calls)) fail_as_damaged(file_, cause_);
  }

  const MediaFile& file_;
  FileBytes unread_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf escape_{};
  char cause_[256] = {};
};

}  // namespace

StoredImage decode_png(const MediaFile& file, FileBytes bytes) {
  const FileBytes exif = survey_png_chunks(file, bytes);
  StoredImage image = PngDecoder(file, bytes).decode();
  image.exif = exif;
  return image;
}

}  // namespace triga
