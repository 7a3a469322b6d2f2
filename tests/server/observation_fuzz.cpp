// The input is a robot's message. fuzz_seeds.py writes a corpus to start from.
#include "base/error.h"
#include "base/utf8.h"
#include "server/policy/sent_observation.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace triga;
  const PolicyInfo info{.cameras = {{"wrist"}, {"image"}}, .state_size = 3, .chunk_size = 2, .noise_size = 4};
  try {
    const server::SentObservation sent(server::read_msgpack({reinterpret_cast<const char*>(data), size}),
                                       info);
    const Observation observation = sent.view();
    TRIGA_CHECK(!find_invalid_utf8(observation.task));
    TRIGA_CHECK(observation.noise.empty() || observation.noise.size() == info.chunk_size * info.noise_size);
    for (const CameraView& view : observation.views) {
      const size_t values = std::visit([](const auto& pixels) { return pixels.size(); }, view.pixels);
      TRIGA_CHECK(values == 3 * view.width * view.height && values <= size);
    }
  } catch (const Error& error) {
    TRIGA_CHECK(!find_invalid_utf8(error.what()));
  }
  return 0;
}
