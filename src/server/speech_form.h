// The form of a transcription, as the JSON that other requests are, and a file.
#pragma once

#include <memory>
#include <string_view>

#include "base/json.h"
#include "media/media_file.h"

namespace triga::server {

struct SpeechForm {
  // Numbers and booleans are such, "name[]" makes an array, as does a repeated name, and an empty field is
  // absent.
  std::shared_ptr<const Json> fields;
  MediaFile audio;  // a copy
};

// Throws ApiError.
SpeechForm read_speech_form(std::string_view content_type, std::string_view body);

}  // namespace triga::server
