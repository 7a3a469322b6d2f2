// ONNX Runtime's log. It is the only place where the provider tells what a binary holds, and why a load
// failed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <onnxruntime_c_api.h>

namespace triga::qairt::ort {

// The function to give ONNX Runtime.
void ORT_API_CALL forward_log(void* unused, OrtLoggingLevel level, const char* category, const char* id,
                              const char* place, const char* message) noexcept;

// Keeps what is logged on this thread for as long as it is the newest. Its owner reports what matters, so our
// own log gets those lines as debug messages.
class Transcript {
 public:
  Transcript();
  ~Transcript();
  Transcript(const Transcript&) = delete;
  Transcript& operator=(const Transcript&) = delete;

  void add(OrtLoggingLevel level, std::string_view line);

  // The rest of each line that begins so.
  std::vector<std::string_view> after(std::string_view start) const;
  // Or empty. A later one often follows from it.
  const std::string& first_error() const { return first_error_; }

 private:
  Transcript* earlier_;
  std::vector<std::string> lines_;
  std::string first_error_;
};

}  // namespace triga::qairt::ort
