// The towers of Whisper and of Qwen2-Audio: one encoder, with two endings.
#include "media/audio.h"

#include <string>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "models/towers/audio_encoder.h"

namespace triga {
namespace {

constexpr size_t kAudioRowsPerToken = 2;
constexpr std::string_view kAudioToken = "<|AUDIO|>";

// Gives [rows, decoder layers * 2 * hidden].
Value whisper_memory(Builder& g, Value x, WeightSource& source) {
  const size_t hidden = source.config().hidden_size;
  std::vector<Value> parts;
  for (size_t i = 0; i < source.config().layers.size(); ++i) {
    const auto scope = g.scope("memory." + std::to_string(i));
    const Weights w = Weights(source)["model.decoder.layers"][std::to_string(i)]["encoder_attn"];
    parts.push_back(g.linear("k_proj", x, w["k_proj"].linear(hidden, hidden)));
    parts.push_back(g.linear("v_proj", x, w["v_proj"].linear(hidden, hidden, Bias::kRequired)));
  }
  return g.concat("memory", std::move(parts));
}

// transformers pads the recording to a whole window and masks the padding's rows. They are left out here.
PreparedMedia prepare_recording(const MediaFile& file, const AudioConfig& config, const AudioFramer& framer) {
  AudioReader reader(file, config.sample_rate);
  std::vector<float> samples(config.window_samples() + 1);
  samples.resize(reader.read(samples));
  if (samples.size() > config.window_samples()) {
    fail(ErrorKind::kLimitExceeded,
         "{} lasts {:.2f} seconds, and this model hears at most {} in one recording. Give it in parts.",
         file.name, config.seconds(reader.samples()), config.seconds(config.window_samples()));
  }
  const size_t rows = ceil_div(samples.size(), config.row_samples());
  if (rows < kAudioRowsPerToken) {
    fail(ErrorKind::kInvalidArgument, "{} lasts {:.3f} seconds, and this model needs more than {}", file.name,
         config.seconds(samples.size()), config.seconds(config.row_samples()));
  }
  MediaPiece piece = framer.piece(samples, rows);
  piece.tokens = rows / kAudioRowsPerToken;
  std::string text;
  for (size_t i = 0; i < piece.tokens; ++i) text += kAudioToken;
  return {std::move(text), {std::move(piece)}};
}

// Its features are made when it is filled, which loading a model seldom needs.
MediaPiece silent_window(const AudioFramer& framer, size_t rows, size_t tokens) {
  return {.rows = rows, .tokens = tokens, .fill = [framer, rows](const EncoderInput& input) {
            framer.piece({}, rows).fill(input);
          }};
}

}  // namespace

Encoder build_encoder(WeightSource& source, const AudioConfig& config) {
  const size_t hidden = config.hidden_size;
  const op::LayerNorm norm = Weights(source)["encoder.layer_norm"].layer_norm(hidden, kAudioNormEpsilon);
  const AudioFramer framer(config);
  Processor processor;
  Builder g;
  Value x;
  {
    const auto scope = g.scope(stage_name(MediaKind::kAudio));
    x = encode_audio(g, source, config);
    if (config.speech) {
      x = whisper_memory(g, g.layer_norm("norm", x, norm), source);
      processor.sample = silent_window(framer, config.rows, config.rows);
    } else {
      x = g.layer_norm("norm", g.merge_rows("pool", x, {kAudioRowsPerToken, /*average=*/true}), norm);
      x = g.linear("projector", x,
                   Weights(source)["projector"].linear(source.config().hidden_size, hidden, Bias::kRequired));
      processor.marker = processor.placeholder = kAudioToken;
      processor.prepare = [config, framer](const MediaFile& file, size_t) {
        return prepare_recording(file, config, framer);
      };
      processor.sample = silent_window(framer, config.rows, config.rows / kAudioRowsPerToken);
    }
  }
  return {std::move(g).finish(x), std::move(processor)};
}

}  // namespace triga
