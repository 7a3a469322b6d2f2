#include "media/log_mel.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "base/error.h"

namespace triga {
namespace {

constexpr size_t kFramesAtOnce = 8;  // one in each vector lane
constexpr double kHighestHertz = 8000;
constexpr float kLeastPower = 1e-10F;

// Slaney's scale: linear up to 1 kHz, which is 15 mels, and logarithmic above.
double hertz_of_mels(double mels) {
  return mels < 15 ? mels * 200 / 3 : 1000 * std::pow(6.4, (mels - 15) / 27);
}
double highest_mels() { return 15 + 27 * std::log(kHighestHertz / 1000) / std::log(6.4); }

// A triangle of unit area over the spectrum.
struct MelBand {
  size_t first_bin = 0;
  std::vector<float> weights;
};

MelBand make_mel_band(const MelConfig& config, size_t index) {
  const auto corner = [&](size_t i) {
    return hertz_of_mels(highest_mels() * static_cast<double>(i) / static_cast<double>(config.bands + 1));
  };
  const double low = corner(index);
  const double peak = corner(index + 1);
  const double high = corner(index + 2);
  const size_t last_bin = config.window / 2;
  const size_t nyquist = config.sample_rate / 2;
  MelBand band;
  for (size_t bin = 0; bin <= last_bin; ++bin) {
    const double hertz = static_cast<double>(bin * nyquist) / static_cast<double>(last_bin);
    const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
    if (height <= 0) continue;
    if (band.weights.empty()) band.first_bin = bin;
    band.weights.push_back(static_cast<float>(height * 2 / (high - low)));
  }
  return band;
}

// One complex value of each frame.
struct FrameLanes {
  float real[kFramesAtOnce] = {};
  float imaginary[kFramesAtOnce] = {};
};

// Stockham's FFT, for any size: one pass for each factor, from one buffer into the other.
class FourierTransform {
 public:
  explicit FourierTransform(size_t size) {
    for (size_t i = 0; i < size; ++i) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(size);
      roots_.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    }
  }

  void run(std::vector<FrameLanes>& values, std::vector<FrameLanes>& scratch) const {
    for (size_t stride = 1; stride < roots_.size();) {
      const size_t length = roots_.size() / stride;
      size_t radix = length % 4 == 0 ? 4 : 2;
      while (length % radix != 0) ++radix;
      pass(radix, stride, values.data(), scratch.data());
      values.swap(scratch);
      stride *= radix;
    }
  }

 private:
  struct Root {
    float real;
    float imaginary;
  };

  // in: [radix, groups, stride]; out: [groups, radix, stride].
  void pass(size_t radix, size_t stride, const FrameLanes* __restrict in, FrameLanes* __restrict out) const {
    const size_t groups = roots_.size() / stride / radix;
    std::fill_n(out, roots_.size(), FrameLanes{});
    for (size_t line = 0; line < groups * radix; ++line) {
      for (size_t k = 0, turn = 0; k < radix; ++k, turn += line * stride) {
        if (turn >= roots_.size()) turn -= roots_.size();
        const Root root = roots_[turn];
        const FrameLanes* terms = in + line * stride;
        FrameLanes* sums = out + (line % groups * radix + k) * stride;
        for (size_t i = 0; i < stride; ++i) {
#pragma GCC unroll 1  // unrolled first, it is not vectorised
          for (size_t lane = 0; lane < kFramesAtOnce; ++lane) {
            const float real = terms[i].real[lane];
            const float imaginary = terms[i].imaginary[lane];
            sums[i].real[lane] += real * root.real - imaginary * root.imaginary;
            sums[i].imaginary[lane] += real * root.imaginary + imaginary * root.real;
          }
        }
      }
    }
  }

  std::vector<Root> roots_;
};

// The samples, then silence up to `length`, with `margin` more mirrored at each end.
std::vector<float> mirror_ends(std::span<const float> samples, size_t length, size_t margin) {
  std::vector<float> padded(length + 2 * margin);
  std::ranges::copy(samples, padded.begin() + static_cast<ptrdiff_t>(margin));
  const size_t last = margin + length - 1;
  for (size_t i = 1; i <= margin; ++i) {
    padded[margin - i] = padded[margin + i];
    padded[last + i] = padded[last - i];
  }
  return padded;
}

}  // namespace

struct LogMel::Tables {
  size_t hop;
  FourierTransform transform;
  std::vector<float> hann{};
  std::vector<MelBand> bands{};
};

LogMel::LogMel(const MelConfig& config) {
  TRIGA_CHECK(config.window >= 2 && config.hop > 0 && config.bands > 0);
  Tables tables{config.hop, FourierTransform(config.window)};
  for (size_t i = 0; i < config.window; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(config.window);
    tables.hann.push_back(static_cast<float>(0.5 - 0.5 * std::cos(angle)));
  }
  for (size_t band = 0; band < config.bands; ++band) tables.bands.push_back(make_mel_band(config, band));
  tables_ = std::make_shared<Tables>(std::move(tables));
}

void LogMel::compute(std::span<const float> samples, std::span<float> features) const {
  const auto& [hop, transform, hann, bands] = *tables_;
  TRIGA_CHECK(features.size() % bands.size() == 0);
  if (features.empty()) return;
  const size_t window = hann.size();
  const size_t frames = features.size() / bands.size();
  const std::vector<float> padded = mirror_ends(samples, std::max(samples.size(), frames * hop), window / 2);

  std::vector<FrameLanes> spectrum(window);
  std::vector<FrameLanes> scratch(window);
  for (size_t first = 0; first < frames; first += kFramesAtOnce) {
    const size_t count = std::min(kFramesAtOnce, frames - first);
    const std::span<const float> heard = std::span(padded).subspan(first * hop, (count - 1) * hop + window);
    const std::span<float> out = features.subspan(first * bands.size(), count * bands.size());
    if (std::ranges::all_of(heard, [](float sample) { return sample == 0; })) {  // as most padding is
      std::ranges::fill(out, std::log10(kLeastPower));
      continue;
    }
    for (size_t i = 0; i < window; ++i) {
      spectrum[i] = {};
      for (size_t lane = 0; lane < count; ++lane) spectrum[i].real[lane] = heard[lane * hop + i] * hann[i];
    }
    transform.run(spectrum, scratch);
    for (size_t band = 0; band < bands.size(); ++band) {
      float power[kFramesAtOnce] = {};
      const FrameLanes* bin = &spectrum[bands[band].first_bin];
      for (const float weight : bands[band].weights) {
        for (size_t lane = 0; lane < kFramesAtOnce; ++lane)
          power[lane] +=
              weight * (bin->real[lane] * bin->real[lane] + bin->imaginary[lane] * bin->imaginary[lane]);
        ++bin;
      }
      for (size_t lane = 0; lane < count; ++lane)
        out[lane * bands.size() + band] = std::log10(std::max(power[lane], kLeastPower));
    }
  }
  const float floor = *std::ranges::max_element(features) - 8;
  for (float& feature : features) feature = (std::max(feature, floor) + 4) / 4;
}

}  // namespace triga
