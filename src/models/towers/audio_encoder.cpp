#include "models/towers/audio_encoder.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

// Both convolutions have three taps and are padded with zeros; the second has a stride of two. So row t needs
// the first one's results at the frames 2t - 1, 2t and 2t + 1. An Input for each of them holds the three
// frames around it, and a last Input is 0 where 2t - 1 is padding, and else 1.

namespace triga {
namespace {

constexpr size_t kAudioTaps = 3;

// Its columns go tap by tap. A file has them channel by channel.
op::Linear convolution_as_linear(WeightSource& source, const std::string& name, size_t outputs,
                                 size_t channels, DType dtype) {
  const std::vector<float> stored = source.values(name + ".weight", {outputs, channels, kAudioTaps});
  std::vector<float> by_tap(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    const size_t output = i / (channels * kAudioTaps);
    by_tap[(output * kAudioTaps + i % kAudioTaps) * channels + i / kAudioTaps % channels] = stored[i];
  }
  return {{make_tensor(name + ".weight", {outputs, kAudioTaps * channels}, by_tap), dtype},
          source.values(name + ".bias", {outputs})};
}

// features: [frames, bands]
void cut_frames(std::span<const float> features, size_t bands, size_t hidden, const EncoderInput& input) {
  constexpr size_t kPadding = 2;  // frames before the first, one for each convolution
  const size_t frames = features.size() / bands;
  for (size_t row = 0; row < input.table_rows.size(); ++row) {
    input.table_rows[row] = static_cast<TokenId>(row);
    if (row != 0) std::fill_n(input.values[kAudioTaps] + row * hidden, hidden, 1.0F);
    for (size_t second_tap = 0; second_tap < kAudioTaps; ++second_tap) {
      for (size_t first_tap = 0; first_tap < kAudioTaps; ++first_tap) {
        const size_t padded = row * AudioConfig::kFramesPerRow + second_tap + first_tap;
        if (padded < kPadding || padded - kPadding >= frames) continue;
        std::ranges::copy(features.subspan((padded - kPadding) * bands, bands),
                          input.values[second_tap] + (row * kAudioTaps + first_tap) * bands);
      }
    }
  }
}

}  // namespace

Value encode_audio(Builder& g, WeightSource& source, const AudioConfig& config) {
  const size_t hidden = config.hidden_size;
  std::vector<Value> taps(kAudioTaps);
  for (size_t tap = 0; tap < kAudioTaps; ++tap)
    taps[tap] = g.input("frames." + std::to_string(tap), kAudioTaps * config.mel_bands);
  const Value not_padding = g.input("not_padding", hidden);

  // Like the positions, the convolutions are small, and are never quantised.
  const Weight places = source.precise_matrix("encoder.embed_positions.weight", config.rows, hidden);
  const op::Linear first =
      convolution_as_linear(source, "encoder.conv1", hidden, config.mel_bands, places.dtype);
  for (size_t tap = 0; tap < kAudioTaps; ++tap) {
    const auto scope = g.scope("conv1." + std::to_string(tap));
    taps[tap] = g.gelu("act", g.linear("proj", taps[tap], first));
  }
  taps[0] = g.multiply("conv2.pad", taps[0], not_padding);
  Value x = g.concat("conv2.taps", std::move(taps));
  x = g.linear("conv2.proj", x, convolution_as_linear(source, "encoder.conv2", hidden, hidden, places.dtype));
  x = g.gelu("conv2.act", x);
  x = g.add("add_positions", x, g.embed("positions", {places}));

  const EncoderShape shape{hidden, config.heads, config.intermediate_size, kAudioNormEpsilon,
                           config.activation};
  for (size_t i = 0; i < config.layers; ++i) {
    const std::string name = "layers." + std::to_string(i);
    const auto scope = g.scope(name);
    x = encoder_layer(g, x, Weights(source)["encoder"][name], shape, kWhisperNames);
  }
  return x;
}

AudioFramer::AudioFramer(const AudioConfig& config)
    : config_(config),
      log_mel_({config.sample_rate, config.frame_samples, config.hop_samples, config.mel_bands}) {}

MediaPiece AudioFramer::piece(std::span<const float> samples, size_t rows) const {
  // A frame further on is silent, so it does not move the floor, and no row reads it.
  const size_t reach = std::max(rows * config_.row_samples(), samples.size()) + config_.frame_samples;
  const size_t frames = std::min(reach / config_.hop_samples + 1, config_.rows * AudioConfig::kFramesPerRow);
  auto features = std::make_shared<std::vector<float>>(frames * config_.mel_bands);
  log_mel_.compute(samples, *features);
  return {.rows = rows,
          .tokens = rows,
          .fill = [features, bands = config_.mel_bands, hidden = config_.hidden_size](
                      const EncoderInput& input) { cut_frames(*features, bands, hidden, input); }};
}

}  // namespace triga
