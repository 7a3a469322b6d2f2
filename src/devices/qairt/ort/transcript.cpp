#include "devices/qairt/ort/transcript.h"

#include <utility>

#include "base/log.h"
#include "base/spelling.h"

namespace triga::qairt::ort {
namespace {

thread_local Transcript* newest_transcript = nullptr;

}  // namespace

void ORT_API_CALL forward_log(void*, OrtLoggingLevel level, const char*, const char*, const char*,
                              const char* message) noexcept {
  const std::string_view line = trim(message);
  const bool is_news = newest_transcript == nullptr && level >= ORT_LOGGING_LEVEL_WARNING;
  write_log(is_news ? LogLevel::kWarning : LogLevel::kDebug, "ONNX Runtime: {}", fmt::make_format_args(line));
  if (newest_transcript != nullptr) newest_transcript->add(level, line);
}

Transcript::Transcript() : earlier_(std::exchange(newest_transcript, this)) {}

Transcript::~Transcript() { newest_transcript = earlier_; }

void Transcript::add(OrtLoggingLevel level, std::string_view line) {
  if (level >= ORT_LOGGING_LEVEL_ERROR && first_error_.empty()) first_error_ = line;
  lines_.emplace_back(line);
}

std::vector<std::string_view> Transcript::after(std::string_view start) const {
  std::vector<std::string_view> rests;
  for (const std::string_view line : lines_) {
    if (line.starts_with(start)) rests.push_back(line.substr(start.size()));
  }
  return rests;
}

}  // namespace triga::qairt::ort
