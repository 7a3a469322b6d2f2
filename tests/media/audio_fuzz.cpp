// The input is a recording. fuzz_seeds.py writes a corpus to start from.
#include <algorithm>
#include <cmath>
#include <vector>

#include "media/audio.h"
#include "media/fuzz_file.h"
#include "media/log_mel.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace triga;
  static const LogMel mel(MelConfig{});
  test::use_or_refuse(MediaKind::kAudio, data, size, [&](const MediaFile& file) {
    AudioReader reader(file, 16000);
    std::vector<float> samples(std::min<size_t>(reader.samples(), 16000));
    TRIGA_CHECK(!samples.empty() && reader.read(samples) == samples.size());
    std::vector<float> features(8 * MelConfig{}.bands);
    mel.compute(samples, features);
    TRIGA_CHECK(std::ranges::all_of(features, [](float feature) { return std::isfinite(feature); }));
  });
  return 0;
}
