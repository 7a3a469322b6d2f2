#include "server/speech_form.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "base/utf8.h"
#include "server/api_error.h"
#include "server/form_data.h"

namespace triga::server {
namespace {

Json typed_value(const std::string& name, std::string_view text) {
  constexpr std::array<std::string_view, 6> kTexts = {"model",           "language",   "prompt",
                                                      "response_format", "power_mode", "stop"};
  if (std::ranges::count(kTexts, name) != 0) {
    if (find_invalid_utf8(text)) throw ApiError(400, "invalid_value", name + " is not UTF-8", name);
    return text;
  }
  constexpr size_t kLongestNumber = 64;
  if (text.size() > kLongestNumber || text.find('\0') != std::string_view::npos) return text;
  Json value = Json::parse(to_lower(text), nullptr, /*allow_exceptions=*/false);  // Python writes "True"
  return value.is_number() || value.is_boolean() ? std::move(value) : Json(text);
}

MediaFile audio_of(const FormField& field) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(field.value));
  return {MediaKind::kAudio,
          field.file_name.empty() ? "the field \"file\"" : "the file " + quote(field.file_name),
          make_storage({bytes.begin(), bytes.end()})};
}

}  // namespace

SpeechForm read_speech_form(std::string_view content_type, std::string_view body) {
  Json fields = Json::object();
  MediaFile audio;
  for (const FormField& field : read_form(content_type, body)) {
    if (field.name == "file") {
      if (audio.storage)
        throw ApiError(400, "invalid_value", "a request takes one file, not several", "file");
      audio = audio_of(field);
    } else if (!field.value.empty()) {
      const std::string name = field.name.substr(0, field.name.find('['));
      Json value = typed_value(name, field.value);
      Json& slot = fields[name];
      if (name == field.name && slot.is_null()) {
        slot = std::move(value);
        continue;
      }
      if (!slot.is_array()) slot = slot.is_null() ? Json::array() : Json::array({slot});
      slot.push_back(std::move(value));
    }
  }
  if (!audio.storage) throw ApiError(400, "missing_required_parameter", "the request has no file", "file");
  return {std::make_shared<const Json>(std::move(fields)), std::move(audio)};
}

}  // namespace triga::server
