#include "media/audio_containers.h"

#include "base/error.h"
#include "media/file_cursor.h"
#include "media/file_type.h"

namespace triga {
namespace {

// Programs write the largest size that fits in 31 or 32 bits, or a round number just below.
bool is_placeholder_size(uint64_t size) {
  return (size >= 0x7FFE0000 && size <= 0x80000000) || size >= 0xFFFF0000;
}

}  // namespace

std::optional<size_t> check_wav_chunks(const MediaFile& file, FileBytes bytes) {
  constexpr uint64_t kMpegLayer3 = 0x55;
  const auto number = [&](size_t offset, size_t width) {
    return number_at(bytes, offset, width, has_at(bytes, 0, "RIFX"));
  };
  for (size_t chunk = 12; chunk + 8 <= bytes.size();) {
    const size_t size = number(chunk + 4, 4);
    const size_t present = bytes.size() - chunk - 8;
    if (has_at(bytes, chunk, "fmt ") && number(chunk + 8, 2) == kMpegLayer3)
      fail(ErrorKind::kUnsupported, "{} is a WAV file that holds MP3. Give the MP3 by itself.", file.name);
    if (!has_at(bytes, chunk, "data")) {
      chunk += 8 + size + size % 2;
      continue;
    }
    if (has_at(bytes, 0, "RF64")) {  // its first chunk has the sizes, in 64 bits
      if (number(28, 8) > present) fail_as_cut_off(file);
      return std::nullopt;
    }
    if (present > UINT32_MAX)
      fail(ErrorKind::kInvalidFile, "{} is past the 4 GiB that a WAV can hold. Save it as RF64 or FLAC.",
           file.name);
    // Other chunks may follow one that is truly empty, and the size of the whole then covers them.
    const bool unfinished = size == 0 && number(4, 4) + 8 != bytes.size();
    if (unfinished || is_placeholder_size(size)) return chunk + 4;
    if (size > present) fail_as_cut_off(file);
    return std::nullopt;
  }
  fail_as_cut_off(file);
}

// The last page need not say that it is: live recorders leave that out.
void check_ogg_pages(const MediaFile& file, FileBytes bytes) {
  constexpr size_t kHeader = 27;  // and then a byte for the size of each segment
  const auto stream_of = [](FileBytes page) { return little_endian_at(page, 14, 4); };
  const auto has_flag = [](FileBytes page, uint64_t flag) {
    return (little_endian_at(page, 5, 1) & flag) != 0;
  };
  constexpr uint64_t kFirstPage = 2;
  constexpr uint64_t kLastPage = 4;

  bool ended = false;
  for (FileCursor cursor(*file.storage, bytes); !cursor.rest().empty();) {
    const FileBytes page = cursor.rest();
    if (!has_at(page, 0, "OggS")) {
      if (ended) return;  // a tag, or padding
      if (page.size() < 4) fail_as_cut_off(file);
      fail_as_damaged(file, fmt::format("no page starts at byte {}", cursor.position()));
    }
    const size_t segments = little_endian_at(page, kHeader - 1, 1);
    const size_t payload = kHeader + segments;
    size_t size = payload;
    for (size_t i = 0; i < segments; ++i) size += little_endian_at(page, kHeader + i, 1);
    if (size > page.size()) fail_as_cut_off(file);
    if (cursor.position() == 0 && !has_at(page, payload, "\1vorbis") && !has_at(page, payload, "OpusHead"))
      fail(ErrorKind::kUnsupported, "{} is an Ogg file that holds neither Vorbis nor Opus", file.name);
    if (stream_of(page) != stream_of(bytes) || (cursor.position() > 0 && has_flag(page, kFirstPage)))
      fail(ErrorKind::kUnsupported, "{} holds several streams. Give one recording by itself.", file.name);
    ended = has_flag(page, kLastPage);
    cursor.move_to(cursor.position() + size);
  }
}

}  // namespace triga
