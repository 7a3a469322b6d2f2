// libsndfile reads MP3 through libmpg123 too. But it lets that print to stderr, and it stops at a length that
// may be a guess from the first frame's bit rate.
#include <new>

#include <mpg123.h>

#include "media/audio_codecs.h"
#include "media/file_cursor.h"

namespace triga {
namespace {

class Mp3Decoder final : public AudioDecoder {
 public:
  Mp3Decoder(const MediaFile& file, FileBytes bytes) : file_(file), cursor_(*file.storage, bytes) {
    mpg123_handle* handle = handle_.get();
    if (handle == nullptr) throw std::bad_alloc();
    check(mpg123_param(handle, MPG123_ADD_FLAGS, MPG123_QUIET | MPG123_SKIP_ID3V2 | MPG123_MONO_MIX, 0));
    check(mpg123_param(handle, MPG123_REMOVE_FLAGS, MPG123_AUTO_RESAMPLE, 0));
    check(mpg123_param(handle, MPG123_RESYNC_LIMIT, -1, 0));  // tags and padding may be of any length
    check(mpg123_format_none(handle));
    check(mpg123_format2(handle, 0, MPG123_MONO, MPG123_ENC_FLOAT_32));
    check(mpg123_replace_reader_handle(handle, on_read, on_seek, nullptr));
    check(mpg123_open_handle(handle, &cursor_));
    format_ = {.rate = current_rate(), .channels = 1};

    // With no size to guess from, this is what the encoder's header states. Without one, a file that is cut
    // off looks like any piece of a broadcast.
    check(mpg123_set_filesize(handle, 0));
    const off_t stated = mpg123_framelength(handle);
    check(mpg123_scan(handle));  // counts the frames, and decodes none
    if (mpg123_framelength(handle) < stated) fail_as_cut_off(file);
    format_.frames = static_cast<size_t>(std::max<off_t>(mpg123_length(handle), 0));
    check_audio_limits(file, format_);
  }

  AudioFormat format() const override { return format_; }

  size_t read(std::span<float> averages) override {
    size_t written = 0;
    for (int status = MPG123_OK; written == 0 && status != MPG123_DONE;) {
      status = mpg123_read(handle_.get(), averages.data(), averages.size_bytes(), &written);
      if (status != MPG123_NEW_FORMAT && status != MPG123_DONE) check(status);
      if (status == MPG123_NEW_FORMAT && current_rate() != format_.rate)
        fail(ErrorKind::kUnsupported, "{} changes its sample rate midway", file_.name);
    }
    return written / sizeof(float);
  }

 private:
  static mpg123_ssize_t on_read(void* cursor, void* out, size_t count) {
    return static_cast<mpg123_ssize_t>(static_cast<FileCursor*>(cursor)->read(out, count));
  }

  static off_t on_seek(void* cursor, off_t offset, int whence) {
    return static_cast<off_t>(static_cast<FileCursor*>(cursor)->seek(offset, whence));
  }

  void check(int status) const {
    if (status == MPG123_DONE) fail_as_cut_off(file_);
    if (status != MPG123_OK) fail_as_damaged(file_, mpg123_strerror(handle_.get()));
  }

  size_t current_rate() {
    long rate = 0;
    check(mpg123_getformat(handle_.get(), &rate, nullptr, nullptr));
    return static_cast<size_t>(rate);
  }

  const MediaFile& file_;
  FileCursor cursor_;
  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> handle_{mpg123_new(nullptr, nullptr),
                                                                   mpg123_delete};
  AudioFormat format_;
};

}  // namespace

std::unique_ptr<AudioDecoder> open_mp3(const MediaFile& file, FileBytes bytes) {
  return std::make_unique<Mp3Decoder>(file, bytes);
}

}  // namespace triga
