// Tells a file's format from its first bytes, so that only the decoder of a format that we take ever sees it.
#pragma once

#include <string_view>

#include "media/file_bytes.h"
#include "media/media_file.h"

namespace triga {

enum class FileType { kJpeg, kPng, kWebp, kWav, kFlac, kOgg, kMp3 };

struct TypedBytes {
  FileType type = FileType::kJpeg;
  FileBytes bytes;  // the file, less any ID3 tags before it
};

// Refuses a file that is not of a type of this kind, and says what it is instead where we know.
TypedBytes identify(const MediaFile& file, MediaKind kind);

[[noreturn]] void fail_as_cut_off(const MediaFile& file);
[[noreturn]] void fail_as_damaged(const MediaFile& file, std::string_view cause);

}  // namespace triga
