#include "cli/media_input.h"

#include <filesystem>
#include <string>

#include "engine/prompt_form.h"
#include "media/audio.h"
#include "media/image.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

Media media_of(MediaKind kind, std::span<const std::byte> bytes, const std::string& name) {
  return kind == MediaKind::kImage ? Media::image_from_bytes(bytes, name)
                                   : Media::audio_from_bytes(bytes, name);
}

Media open_one(const MediaPath& given) {
  const bool is_standard_input = given.path == "-";
  const std::filesystem::path path = expand_user(given.path);
  if (std::error_code ignored; !is_standard_input && is_regular_file(path, ignored))
    return given.kind == MediaKind::kImage ? Media::image(path.string()) : Media::audio(path.string());
  const std::string bytes =
      is_standard_input ? read_standard_input(kMaxPipedMediaBytes) : read_file(path, kMaxPipedMediaBytes);
  return media_of(given.kind, std::as_bytes(std::span(bytes)),
                  is_standard_input ? "standard input" : given.path);
}

}  // namespace

std::vector<Media> open_media(std::span<const MediaPath> given) {
  std::vector<Media> media;
  media.reserve(given.size());
  for (const MediaPath& one : given) media.push_back(open_one(one));
  return media;
}

std::vector<Media> checked_copies(std::span<const Media> media) {
  std::vector<Media> copies;
  for (const Media& one : media) {
    const MediaFile& file = file_of(one);
    if (file.kind == MediaKind::kImage) {
      decode_image(file);
    } else {
      const AudioReader header(file, /*sample_rate=*/16'000);
    }
    copies.push_back(media_of(file.kind, file.storage->bytes(), file.name));
  }
  return copies;
}

}  // namespace triga::cli
