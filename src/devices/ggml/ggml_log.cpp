#include "devices/ggml/ggml_log.h"

#include <utility>

#include <ggml.h>

#include "base/log.h"
#include "base/spelling.h"

namespace triga::bridge {
namespace {

thread_local std::string last_error;

void forward(ggml_log_level level, const char* text, void* /*user_data*/) {
  const std::string_view line = trim(text);
  if (line.empty()) return;
  if (level == GGML_LOG_LEVEL_ERROR) last_error = ": " + std::string(line);
  log_debug("ggml: {}", line);
}

}  // namespace

void capture_ggml_log() { ggml_log_set(forward, nullptr); }

std::string take_ggml_error() { return std::exchange(last_error, {}); }

}  // namespace triga::bridge
