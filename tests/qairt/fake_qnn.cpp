// The one call that Triga makes of libQnnHtp.so, and the one of libcdsprpc.so. FAKE_QNN is a version, such as
// "2.26.0", or "crash" or "hang". FAKE_HEXAGON is an architecture, such as "73".
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#include <unistd.h>

namespace {

struct Interface {
  uint32_t id = 6;
  const char* name = "fake";
  std::array<uint32_t, 3> version{};
};

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" uint64_t QnnInterface_getProviders(const void*** list, uint32_t* count) {
  const std::string wanted = setting("FAKE_QNN");
  if (wanted == "crash") std::abort();
  if (wanted == "hang") pause();
  static Interface only;
  static const void* first = &only;
  char dot = 0;
  if (!(std::istringstream(wanted) >> only.version[0] >> dot >> only.version[1] >> dot >> only.version[2]))
    return 1;
  *list = &first;
  *count = 1;
  return 0;
}

extern "C" int remote_handle_control(uint32_t request, void* data, uint32_t bytes) {
  auto* query = static_cast<uint32_t*>(data);
  if (request != 2 || bytes != 12 || query[0] != 3 || query[1] != 6) return 1;
  query[2] = 0x8c00 | static_cast<uint32_t>(std::stoul(setting("FAKE_HEXAGON"), nullptr, 16));
  return 0;
}
