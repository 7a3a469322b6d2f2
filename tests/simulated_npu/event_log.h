// What the device was asked to do, as a JSON object on each line, for tests to assert on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <ggml.h>

namespace npu {

class Record {
 public:
  Record& text(std::string_view key, std::string_view value);
  Record& number(std::string_view key, uint64_t value);
  Record& flag(std::string_view key, bool value);
  Record& list(std::string_view key, const std::vector<Record>& values);
  Record& tensor(const ggml_tensor* tensor);  // its name, type and shape

  // Appends it to the log in one write, as several processes share the file.
  void log_as(std::string_view event);

 private:
  Record& add(std::string_view key, const std::string& json);

  std::string members_;
};

bool logging();

}  // namespace npu
