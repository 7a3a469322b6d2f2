// An observation under the keys of LeRobot or of openpi's clients. docs/server.md lists them.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/policy/msgpack_reader.h"
#include "triga/policy.h"

namespace triga::server {

// It checks what only the message shows, such as shapes and types, and leaves the rest to the policy. The
// task, and pixels that are bytes, stay in the message.
class SentObservation {
 public:
  // Errors are kInvalidArgument.
  SentObservation(const Packed& message, const PolicyInfo& info);
  SentObservation(const SentObservation&) = delete;
  SentObservation& operator=(const SentObservation&) = delete;

  Observation view() const { return {views_, state_, task_, seed_, noise_}; }

 private:
  void add_view(std::string camera, const Packed& value, std::string_view what);

  std::vector<CameraView> views_;
  std::deque<std::string> cameras_;              // that views_ point into
  std::deque<std::vector<float>> float_pixels_;  // likewise
  std::vector<float> state_;
  std::string_view task_;
  std::optional<uint64_t> seed_;
  std::vector<float> noise_;
};

}  // namespace triga::server
