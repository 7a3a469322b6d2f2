// ONNX Runtime with its QNN provider, and the sessions that are made of them.
#pragma once

#include <filesystem>
#include <string>

#include <onnxruntime_cxx_api.h>

#include "devices/qairt/provider.h"

namespace triga::qairt::ort {

// How a session takes part in the provider's table of shared graphs.
enum class Sharing { kNone, kShared, kLastShared };

struct SessionRequest {
  const std::filesystem::path&
      file;  // absolute, and no link: the provider refuses one that leaves its folder
  const GraphSpec& graph;
  const LoadOptions& options;
  Sharing sharing = Sharing::kNone;
  bool verbose = false;
};

class Environment {
 public:
  explicit Environment(const ProviderHost& host);

  bool is_simulator() const { return is_simulator_; }
  const std::string& version() const { return version_; }

  // Throws Ort::Exception. The caller makes sessions, and destroys them, one at a time.
  Ort::Session make_session(const SessionRequest& request);

 private:
  std::string htp_;
  std::string version_;
  Ort::Env env_{nullptr};
  Ort::ConstEpDevice device_{nullptr};
  bool is_simulator_ = false;
};

}  // namespace triga::qairt::ort
