#include <algorithm>
#include <cstdio>
#include <mutex>
#include <numeric>
#include <optional>
#include <vector>

#include <sndfile.h>
#define OV_EXCLUDE_STATIC_CALLBACKS
#include <vorbis/vorbisfile.h>

#include "media/audio_codecs.h"
#include "media/audio_containers.h"
#include "media/file_cursor.h"

namespace triga {
namespace {

// libsndfile 1.2 leaks what it has read of Vorbis headers that turn out to be damaged, so they are tried here
// first.
void check_vorbis_headers(const MediaFile& file, FileBytes bytes) {
  constexpr size_t kPageHeaderBytes = 27;  // the last counts the lengths that follow it
  if (bytes.size() < kPageHeaderBytes) return;
  if (!has_at(bytes, kPageHeaderBytes + static_cast<size_t>(bytes[kPageHeaderBytes - 1]), "\x01vorbis"))
    return;
  FileCursor cursor(*file.storage, bytes);
  ov_callbacks stream{};
  stream.read_func = [](void* out, size_t size, size_t count, void* source) {
    return static_cast<FileCursor*>(source)->read(out, size * count) / size;
  };
  OggVorbis_File vorbis{};
  if (ov_test_callbacks(&cursor, &vorbis, nullptr, 0, stream) != 0)
    fail_as_damaged(file, "its Vorbis headers cannot be read");
  ov_clear(&vorbis);
}

class SndfileDecoder final : public AudioDecoder {
 public:
  SndfileDecoder(const MediaFile& file, TypedBytes content)
      : file_(file), cursor_(*file.storage, content.bytes) {
    if (content.type == FileType::kWav) placeholder_ = check_wav_chunks(file, content.bytes);
    if (content.type == FileType::kOgg) {
      check_ogg_pages(file, content.bytes);
      check_vorbis_headers(file, content.bytes);
    }
    const SF_INFO info = open();
    const bool counted = info.frames != SF_COUNT_MAX;  // a FLAC that was written to a pipe is not
    format_ = {static_cast<size_t>(info.samplerate), static_cast<size_t>(info.channels),
               counted ? static_cast<size_t>(info.frames) : 0};
    check_audio_limits(file, format_);
    frames_.resize(kFramesInRead * format_.channels);
    if (!counted) {
      count_frames();
      open();
    } else if (content.type == FileType::kFlac) {
      if (sf_seek(handle_.get(), info.frames - 1, SEEK_SET) < 0 || read_frames(1) == 0) fail_as_cut_off(file);
      open();
    }
  }

  AudioFormat format() const override { return format_; }

  size_t read(std::span<float> averages) override {
    const size_t count = read_frames(std::min(averages.size(), kFramesInRead));
    const size_t channels = format_.channels;
    for (size_t i = 0; i < count; ++i) {
      const float* frame = &frames_[i * channels];
      averages[i] = std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels);
    }
    return count;
  }

 private:
  static constexpr size_t kFramesInRead = 4096;

  static SndfileDecoder& of(void* self) { return *static_cast<SndfileDecoder*>(self); }

  // At the first frame.
  SF_INFO open() {
    SF_VIRTUAL_IO stream{};
    stream.get_filelen = [](void* self) { return static_cast<sf_count_t>(of(self).cursor_.size()); };
    stream.tell = [](void* self) { return static_cast<sf_count_t>(of(self).cursor_.position()); };
    stream.seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
      return of(self).cursor_.seek(offset, whence);
    };
    stream.read = [](void* out, sf_count_t count, void* self) {
      return static_cast<sf_count_t>(
          of(self).read_bytes(out, static_cast<size_t>(std::max<sf_count_t>(count, 0))));
    };
    handle_.reset();
    cursor_.move_to(0);
    SF_INFO info{};
    static std::mutex opening;  // libsndfile keeps the error of a failed opening in globals
    const std::lock_guard lock(opening);
    handle_.reset(sf_open_virtual(&stream, SFM_READ, &info, this));
    if (!handle_) fail(ErrorKind::kInvalidFile, "{} cannot be decoded: {}", file_.name, sf_strerror(nullptr));
    return info;
  }

  // Shows a placeholder as the largest size, which libsndfile cuts down to the file's.
  size_t read_bytes(void* out, size_t count) {
    const size_t start = cursor_.position();
    count = cursor_.read(out, count);
    if (placeholder_) {
      for (size_t at = std::max(start, *placeholder_); at < std::min(start + count, *placeholder_ + 4); ++at)
        static_cast<uint8_t*>(out)[at - start] = 0xFF;
    }
    return count;
  }

  size_t read_frames(size_t most) {
    const sf_count_t count = sf_readf_float(handle_.get(), frames_.data(), static_cast<sf_count_t>(most));
    if (count < 0 || sf_error(handle_.get()) != SF_ERR_NO_ERROR)
      fail_as_damaged(file_, sf_strerror(handle_.get()));
    return static_cast<size_t>(count);
  }

  void count_frames() {
    while (const size_t count = read_frames(kFramesInRead)) {
      format_.frames += count;
      check_audio_limits(file_, format_);
    }
  }

  const MediaFile& file_;
  FileCursor cursor_;
  std::optional<size_t> placeholder_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_{nullptr, sf_close};
  AudioFormat format_;
  std::vector<float> frames_;  // [kFramesInRead, channels]
};

}  // namespace

std::unique_ptr<AudioDecoder> open_with_sndfile(const MediaFile& file, TypedBytes content) {
  return std::make_unique<SndfileDecoder>(file, content);
}

}  // namespace triga
