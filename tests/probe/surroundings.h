// What a test changes or hears of the whole process, for as long as the object lives.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "platform/files.h"
#include "triga/log.h"

namespace triga::test {

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name), earlier_(get_env(name)) {
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { earlier_ ? setenv(name_, earlier_->c_str(), 1) : unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> earlier_;
};

struct HeardLog {
  explicit HeardLog(LogLevel threshold = LogLevel::kWarning) {
    set_log_sink([this](LogLevel, std::string_view line) { lines.emplace_back(line); }, threshold);
  }
  ~HeardLog() { set_log_sink({}, LogLevel::kOff); }
  HeardLog(const HeardLog&) = delete;
  HeardLog& operator=(const HeardLog&) = delete;

  std::vector<std::string> lines;
};

}  // namespace triga::test
