#pragma once

#include <functional>
#include <string_view>

#include "triga/export.h"

namespace triga {

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };

using LogSink = std::function<void(LogLevel level, std::string_view message)>;

// Sends messages of `threshold` and above to `sink`, one call at a time, for the whole process.
// Until this is called, Triga prints nothing.
TRIGA_API void set_log_sink(LogSink sink, LogLevel threshold = LogLevel::kInfo);

}  // namespace triga
