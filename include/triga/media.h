#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "triga/export.h"

namespace triga {

// An image (JPEG, PNG or WebP) or a recording (WAV, FLAC, Ogg or MP3), still encoded. Its format is told from
// its content, when a request uses it. Immutable, and cheap to copy.
class TRIGA_API Media {
 public:
  // The file is mapped, and must not change while this lives.
  static Media image(const std::string& path);
  static Media audio(const std::string& path);
  // The bytes are copied. `name` stands for them in errors.
  static Media image_from_bytes(std::span<const std::byte> bytes, const std::string& name = "the image");
  static Media audio_from_bytes(std::span<const std::byte> bytes, const std::string& name = "the audio");

  struct Content;  // opaque

 private:
  friend struct MediaAccess;

  Media() = default;

  std::shared_ptr<const Content> content_;
};

// For a speech model, such as Whisper.
struct TranscriptionOptions {
  std::string language{};  // a code such as "en"; empty detects it
  bool translate = false;  // into English
  // Cuts the text into timed segments. A recording longer than the model's window always is.
  bool timestamps = false;
  std::string prompt{};  // text that is taken to come before the recording, for its spelling and style
};

// Times are seconds from the recording's start.
struct TranscriptSegment {
  double start = 0;
  double end = 0;
  std::string text;
};

}  // namespace triga
