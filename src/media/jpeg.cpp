#include <cstdio>
#include <string_view>

// clang-format off: libjpeg's headers need <cstdio> and each other, in this order
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/error.h"
#include "media/file_type.h"
#include "media/image_codecs.h"

namespace triga {
namespace {

// A scan of a few bytes can cost a pass over the whole image. Encoders write about ten.
constexpr int kMaxJpegScans = 100;

class JpegDecoder {
 public:
  explicit JpegDecoder(const MediaFile& file) : file_(file) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }

  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  StoredImage decode(FileBytes bytes) {
    call([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_set_marker_processor(&info_, JPEG_APP0 + 1, on_app1);
      jpeg_read_header(&info_, TRUE);
    });
    // Adobe's programs invert the inks, and readers take every file to be so.
    const bool inks = info_.jpeg_color_space == JCS_CMYK || info_.jpeg_color_space == JCS_YCCK;
    info_.out_color_space = inks ? JCS_CMYK : JCS_RGB;
    StoredImage image(file_, {info_.image_width, info_.image_height},
                      inks ? StoredImage::Layout::kInvertedCmyk : StoredImage::Layout::kRgb);
    image.exif = exif_;
    call([&] {
      jpeg_start_decompress(&info_);
      while (info_.output_scanline < info_.output_height) {
        JSAMPROW row = image.row(info_.output_scanline);
        jpeg_read_scanlines(&info_, &row, 1);
      }
    });
    return image;
  }

 private:
  static JpegDecoder& of(void* client_data) { return *static_cast<JpegDecoder*>(client_data); }

  [[noreturn]] static void stop(j_common_ptr info) { std::longjmp(of(info->client_data).escape_, 1); }

  // Where pixels are missing or wrong, libjpeg only warns, and fills in gray.
  static void on_message(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) stop(info);
  }

  static void on_progress(j_common_ptr info) {
    if (of(info->client_data).has_too_many_scans()) stop(info);
  }

  // Notes where the EXIF block is. Saving the markers instead takes time quadratic in their number.
  static boolean on_app1(j_decompress_ptr info) {
    const FileBytes rest = std::as_bytes(std::span(info->src->next_input_byte, info->src->bytes_in_buffer));
    const size_t size = big_endian_at(rest, 0, 2);
    if (size < 2 || size > rest.size()) ERREXIT(info, size > rest.size() ? JWRN_JPEG_EOF : JERR_BAD_LENGTH);
    FileBytes& exif = of(info->client_data).exif_;
    if (exif.empty() && has_at(rest, 2, "Exif")) exif = rest.subspan(2, size - 2);
    info->src->skip_input_data(info, static_cast<long>(size));
    return TRUE;
  }

  bool has_too_many_scans() const { return info_.input_scan_number > kMaxJpegScans; }

  template <class Calls>
  void call(Calls calls) {
    if (completes(escape_, calls)) return;
    if (has_too_many_scans())
      fail(ErrorKind::kLimitExceeded, "{} has more than the limit of {} scans", file_.name, kMaxJpegScans);
    const int code = errors_.msg_code;
    if (code == JWRN_JPEG_EOF) fail_as_cut_off(file_);
    char message[JMSG_LENGTH_MAX] = {};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message);
    const std::string_view cause = message;
    if (code == JERR_OUT_OF_MEMORY) fail(ErrorKind::kOutOfMemory, "{}: {}", file_.name, cause);
    if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED || code == JERR_IMAGE_TOO_BIG)
      fail(ErrorKind::kUnsupported, "{} is a kind of JPEG that Triga does not read: {}", file_.name, cause);
    fail_as_damaged(file_, cause);
  }

  const MediaFile& file_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
  FileBytes exif_;
};

}  // namespace

StoredImage decode_jpeg(const MediaFile& file, FileBytes bytes) { return JpegDecoder(file).decode(bytes); }

}  // namespace triga
