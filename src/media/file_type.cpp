#include "media/file_type.h"

#include <optional>

#include "base/error.h"

namespace triga {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view at_8;  // where RIFF and IFF name their form
  std::string_view description;
  std::optional<FileType> type{};  // none if we only name it
};

constexpr Signature kSignatures[] = {
    {"\xFF\xD8\xFF", "", "a JPEG image", FileType::kJpeg},
    {"\x89PNG\r\n\x1A\n", "", "a PNG image", FileType::kPng},
    {"RIFF", "WEBP", "a WebP image", FileType::kWebp},
    {"RIFF", "WAVE", "a WAV recording", FileType::kWav},
    {"RIFX", "WAVE", "a WAV recording", FileType::kWav},
    {"RF64", "WAVE", "a WAV recording", FileType::kWav},
    {"fLaC", "", "a FLAC recording", FileType::kFlac},
    {"OggS", "", "an Ogg recording", FileType::kOgg},
    {"GIF8", "", "a GIF image"},
    {"BM", "\0\0"sv, "a BMP image"},
    {"II*\0"sv, "", "a TIFF image"},
    {"MM\0*"sv, "", "a TIFF image"},
    {"\xFF\x0A", "", "a JPEG XL image"},
    {"\0\0\0\x0CJXL "sv, "", "a JPEG XL image"},
    {"\0\0\0\x0CjP  "sv, "", "a JPEG 2000 image"},
    {"<svg", "", "an SVG drawing"},
    {"<?xml", "", "an SVG drawing or other XML"},
    {"<!DOCTYPE html", "", "an HTML page"},
    {"<!doctype html", "", "an HTML page"},
    {"<html", "", "an HTML page"},
    {"%PDF", "", "a PDF document"},
    {"version https://git-lfs", "", "a Git LFS pointer"},
    {"FORM", "AIF", "an AIFF recording"},
    {"caff", "", "a CAF recording"},
    {".snd", "", "an AU recording"},
    {"riff", "", "a Wave64 recording"},
    {"#!AMR", "", "an AMR recording"},
    {"RIFF", "AVI ", "an AVI video"},
    {"\x1A\x45\xDF\xA3", "", "a WebM or Matroska file"},
    {"\x30\x26\xB2\x75", "", "a Windows Media file"},
};

std::string_view describe_iso_brand(FileBytes bytes) {
  if (has_at(bytes, 8, "avi")) return "an AVIF image";
  for (const std::string_view brand : {"hei", "hev", "mif1", "msf1"}) {
    if (has_at(bytes, 8, brand)) return "a HEIC image";
  }
  return has_at(bytes, 8, "M4A") ? "an M4A recording" : "an MP4 file";
}

std::optional<Signature> signature_of(FileBytes bytes) {
  for (const Signature& signature : kSignatures) {
    if (has_at(bytes, 0, signature.start) && (signature.at_8.empty() || has_at(bytes, 8, signature.at_8)))
      return signature;
  }
  if (has_at(bytes, 4, "ftyp")) return Signature{.description = describe_iso_brand(bytes)};
  // MPEG audio has no signature but its frames' header: 11 set bits, a version and a layer.
  const uint64_t frame = big_endian_at(bytes, 0, 2);
  if ((frame & 0xFFF6) == 0xFFF0) return Signature{.description = "an AAC recording"};
  if ((frame & 0xFFE6) == 0xFFE2) return Signature{.description = "an MP3 recording", .type = FileType::kMp3};
  return std::nullopt;
}

FileBytes after_id3_tags(const MediaFile& file) {
  FileBytes bytes = file.storage->bytes();
  while (has_at(bytes, 0, "ID3") && big_endian_at(bytes, 3, 1) <= 4) {
    size_t size = 0;
    for (size_t i = 6; i < 10; ++i) size = size << 7 | (big_endian_at(bytes, i, 1) & 0x7F);
    const bool has_footer = (big_endian_at(bytes, 5, 1) & 0x10) != 0;
    size += has_footer ? 20 : 10;
    while (size < bytes.size() && bytes[size] == std::byte{0}) ++size;  // padding that the tag does not count
    if (size >= bytes.size()) fail_as_cut_off(file);
    bytes = bytes.subspan(size);
  }
  return bytes;
}

MediaKind kind_of_type(FileType type) {
  const bool image = type == FileType::kJpeg || type == FileType::kPng || type == FileType::kWebp;
  return image ? MediaKind::kImage : MediaKind::kAudio;
}

}  // namespace

TypedBytes identify(const MediaFile& file, MediaKind kind) {
  if (file.storage->bytes().empty()) fail(ErrorKind::kInvalidFile, "{} is empty", file.name);
  const FileBytes bytes = after_id3_tags(file);
  const std::string_view wanted =
      kind == MediaKind::kImage ? "a JPEG, PNG or WebP image" : "a WAV, FLAC, Ogg or MP3 recording";
  const std::optional<Signature> found = signature_of(bytes);
  if (!found) fail(ErrorKind::kInvalidFile, "{} is not {}", file.name, wanted);
  if (!found->type || kind_of_type(*found->type) != kind)
    fail(ErrorKind::kUnsupported, "{} is {}, not {}", file.name, found->description, wanted);
  return {*found->type, bytes};
}

void fail_as_cut_off(const MediaFile& file) {
  fail(ErrorKind::kInvalidFile, "{} is cut off: it ends after {} bytes", file.name,
       file.storage->bytes().size());
}

void fail_as_damaged(const MediaFile& file, std::string_view cause) {
  fail(ErrorKind::kInvalidFile, "{} is damaged: {}", file.name, cause);
}

}  // namespace triga
