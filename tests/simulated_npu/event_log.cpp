#include "simulated_npu/event_log.h"

#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include "simulated_npu/settings.h"

namespace npu {

bool logging() { return !settings().log.empty(); }

Record& Record::add(std::string_view key, const std::string& json) {
  members_.append(members_.empty() ? "\"" : ",\"").append(key).append("\":").append(json);
  return *this;
}

Record& Record::text(std::string_view key, std::string_view value) {
  std::string quoted = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return add(key, quoted + '"');
}

Record& Record::number(std::string_view key, uint64_t value) { return add(key, std::to_string(value)); }

Record& Record::flag(std::string_view key, bool value) { return add(key, value ? "true" : "false"); }

Record& Record::list(std::string_view key, const std::vector<Record>& values) {
  std::string items;
  for (const Record& value : values) items.append(items.empty() ? "{" : ",{").append(value.members_) += '}';
  return add(key, '[' + items + ']');
}

Record& Record::tensor(const ggml_tensor* tensor) {
  std::string shape;
  for (const int64_t size : tensor->ne) shape.append(shape.empty() ? "[" : ",").append(std::to_string(size));
  return text("name", tensor->name).text("type", ggml_type_name(tensor->type)).add("shape", shape + ']');
}

void Record::log_as(std::string_view event) {
  if (!logging()) return;
  static const int file = open(settings().log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  text("event", event).text("program", program_invocation_short_name).number("pid", getpid());
  const std::string line = '{' + members_ + "}\n";
  if (write(file, line.data(), line.size()) != std::ssize(line)) {
    GGML_ABORT("simulated NPU: cannot write to %s", settings().log.c_str());
  }
}

}  // namespace npu
