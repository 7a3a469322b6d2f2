#include "triga/media.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/prompt_form.h"
#include "platform/mapped_file.h"

namespace triga {

struct MediaAccess {
  static Media make(MediaFile file) {
    Media media;
    media.content_ = std::make_shared<Media::Content>(Media::Content{std::move(file)});
    return media;
  }

  static const Media::Content* content(const Media& media) { return media.content_.get(); }
};

Media Media::image(const std::string& path) {
  return MediaAccess::make({MediaKind::kImage, path, map_file(path)});
}

Media Media::audio(const std::string& path) {
  return MediaAccess::make({MediaKind::kAudio, path, map_file(path)});
}

Media Media::image_from_bytes(std::span<const std::byte> bytes, const std::string& name) {
  return MediaAccess::make({MediaKind::kImage, name, make_storage({bytes.begin(), bytes.end()})});
}

Media Media::audio_from_bytes(std::span<const std::byte> bytes, const std::string& name) {
  return MediaAccess::make({MediaKind::kAudio, name, make_storage({bytes.begin(), bytes.end()})});
}

const MediaFile& file_of(const Media& media) {
  const Media::Content* content = MediaAccess::content(media);
  if (content == nullptr) fail(ErrorKind::kInvalidArgument, "the media has been moved from");
  return content->file;
}

Json media_part(const MediaFile& file) {
  const std::span<const std::byte> bytes = file.storage->bytes();
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  return {{"type", file.kind == MediaKind::kImage ? "image" : "audio"},
          {"name", file.name},
          {"bytes", Json::binary(std::vector<uint8_t>(first, first + bytes.size()))}};
}

}  // namespace triga
