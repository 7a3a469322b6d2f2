// The folders of Whisper and of Qwen2-Audio.
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/folder_files.h"
#include "formats/json_section.h"
#include "formats/limits.h"
#include "formats/tower.h"

namespace triga {
namespace {

constexpr size_t kMaxAudioRows = 16'384;
constexpr size_t kMaxMelBands = 512;
constexpr size_t kMaxFrameSamples = 4'096;
constexpr size_t kMaxModelSampleRate = 96'000;
constexpr size_t kMaxSpeechLayers = 128;
constexpr size_t kSmallestMultilingualVocabulary = 51'865;

// Newer versions of transformers save it inside the processor's config.
JsonSection open_feature_config(const std::filesystem::path& folder) {
  if (const auto path = folder / "processor_config.json"; is_present(path)) {
    const JsonSection processor = JsonSection::open(path);
    if (processor.has("feature_extractor")) return processor.section("feature_extractor");
  }
  return JsonSection::open(folder / "preprocessor_config.json");
}

// `audio` has what transformers takes for the encoder's keys, if they are left out.
AudioConfig read_audio(const std::filesystem::path& folder, const JsonSection& config, AudioConfig audio) {
  audio.mel_bands = config.size("num_mel_bins", kMaxMelBands).value_or(audio.mel_bands);
  audio.rows = config.size("max_source_positions", kMaxAudioRows).value_or(1500);
  audio.hidden_size = config.size("d_model", kMaxHiddenSize).value_or(audio.hidden_size);
  audio.heads = config.size("encoder_attention_heads", kMaxHeads).value_or(audio.heads);
  audio.intermediate_size =
      config.size("encoder_ffn_dim", kMaxIntermediateSize).value_or(audio.intermediate_size);
  audio.layers = config.size("encoder_layers", kMaxLayers).value_or(audio.layers);
  audio.activation = config.string("activation_function").value_or("gelu");
  if (audio.hidden_size % audio.heads != 0) {
    fail(ErrorKind::kInvalidFile, "{}: a d_model of {} cannot be shared out among {} encoder_attention_heads",
         config.file(), audio.hidden_size, audio.heads);
  }
  checked_size(config.file(), "the size of an encoder's head",
               static_cast<int64_t>(audio.hidden_size / audio.heads), kMaxHeadDim);

  const JsonSection features = open_feature_config(folder);
  if (const auto type = features.string("feature_extractor_type");
      type && type != "WhisperFeatureExtractor") {
    fail(ErrorKind::kUnsupported, "{}: feature_extractor_type is {}; Triga has only WhisperFeatureExtractor",
         features.file(), quote(*type));
  }
  audio.sample_rate = features.size("sampling_rate", kMaxModelSampleRate).value_or(16000);
  audio.frame_samples = features.size("n_fft", kMaxFrameSamples).value_or(400);
  checked_number(features.file(), "n_fft", static_cast<double>(audio.frame_samples), {2, kMaxFrameSamples});
  audio.hop_samples = features.size("hop_length", audio.frame_samples).value_or(160);
  if (const size_t bands = features.size("feature_size", kMaxMelBands).value_or(80);
      bands != audio.mel_bands) {
    fail(ErrorKind::kInvalidFile, "{}: feature_size is {}, but num_mel_bins in config.json is {}",
         features.file(), bands, audio.mel_bands);
  }
  if (const double stated = features.number("chunk_length").value_or(30);
      stated != audio.seconds(audio.window_samples())) {
    fail(ErrorKind::kInvalidFile,
         "{}: chunk_length is {} seconds, but the {} max_source_positions in config.json cover {}",
         features.file(), stated, audio.rows, audio.seconds(audio.window_samples()));
  }
  return audio;
}

// As in transformers, an id outside the vocabulary suppresses nothing.
std::vector<TokenId> read_suppressed(const JsonSection& config, std::string_view key, size_t vocab_size) {
  std::vector<TokenId> tokens;
  for (const int64_t id : config.integers(key)) {
    if (id >= 0 && std::cmp_less(id, vocab_size)) tokens.push_back(static_cast<TokenId>(id));
  }
  return tokens;
}

SpeechConfig read_speech(const JsonSection& config, size_t vocab_size) {
  SpeechConfig speech{
      .is_multilingual =
          config.boolean("is_multilingual").value_or(vocab_size >= kSmallestMultilingualVocabulary),
      .suppressed = read_suppressed(config, "suppress_tokens", vocab_size),
      .suppressed_at_first = read_suppressed(config, "begin_suppress_tokens", vocab_size)};
  if (const auto latest = config.integer("max_initial_timestamp_index")) {
    checked_number(config.file(), "max_initial_timestamp_index", static_cast<double>(*latest),
                   {0, kMaxAudioRows});
    speech.latest_first_timestamp = static_cast<size_t>(*latest);
  }
  return speech;
}

void read_whisper(const std::filesystem::path& folder, const JsonSection& config, ModelConfig& text,
                  Tower& tower) {
  AudioConfig audio =
      read_audio(folder, config,
                 {.mel_bands = 80, .hidden_size = 384, .heads = 6, .intermediate_size = 1536, .layers = 4});
  checked_size(config.file(), "decoder_layers", static_cast<int64_t>(text.layers.size()), kMaxSpeechLayers);
  const auto generation = folder / "generation_config.json";
  audio.speech =
      read_speech(is_present(generation) ? JsonSection::open(generation) : config, text.vocab_size);
  tower.config = std::move(audio);
}

void read_qwen2_audio(const std::filesystem::path& folder, const JsonSection& config, ModelConfig& text,
                      Tower& tower) {
  const AudioConfig audio = read_audio(
      folder, config.section("audio_config"),
      {.mel_bands = 128, .hidden_size = 1280, .heads = 20, .intermediate_size = 5120, .layers = 32});
  if (audio.rows < 2)
    fail(ErrorKind::kInvalidFile, "{}: max_source_positions must be at least 2", config.file());
  tower.config = audio;
  text.media = {.kind = MediaKind::kAudio};
}

// The keys and values that the decoder attends to depend on the recording alone, so the tower makes them.
std::span<const Renaming> whisper_tower_modules() {
  static const std::vector<std::string> memory_modules = [] {
    std::vector<std::string> names;
    for (size_t layer = 0; layer < kMaxSpeechLayers; ++layer) {
      for (const char part : {'k', 'v'})
        names.push_back(fmt::format("model.decoder.layers.{}.encoder_attn.{}_proj.", layer, part));
    }
    return names;
  }();
  static const std::vector<Renaming> modules = [] {
    std::vector<Renaming> renamings = {{"model.encoder.", "encoder."}};
    for (const std::string& name : memory_modules) renamings.push_back({name, name});
    return renamings;
  }();
  return modules;
}

constexpr auto kWhisperTextModules = std::to_array<Renaming>({
    {"model.decoder.embed_tokens.", "model.embed_tokens."},
    {"proj_out.", "lm_head."},
});

constexpr auto kQwen2AudioTowerModules = std::to_array<Renaming>({
    {"audio_tower.", "encoder."},
    {"model.audio_tower.", "encoder."},
    {"multi_modal_projector.linear.", "projector."},
    {"model.multi_modal_projector.linear.", "projector."},
});

// As transformers 5 saves the text model.
constexpr auto kQwen2AudioTextModules = std::to_array<Renaming>({{"language_model.model.model.", "model."}});

constexpr std::string_view kQwen2AudioTemplate = R"(
{%- set recordings = namespace(seen=0) %}
{%- if messages[0].role != 'system' %}
  {{- '<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}
  {{- '<|im_start|>' ~ message.role ~ '\n' }}
  {%- for part in ([{'text': message.content}] if message.content is string else message.content) %}
    {%- if part.type == 'audio' %}
      {%- set recordings.seen = recordings.seen + 1 %}
      {{- 'Audio ' ~ recordings.seen ~ ': <|audio_bos|><|AUDIO|><|audio_eos|>\n' }}
    {%- else %}
      {{- part.text }}
    {%- endif %}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n' if add_generation_prompt else '' }})";

}  // namespace

std::optional<std::string> built_in_audio_template(const std::filesystem::path& folder) {
  const bool may_need_one = is_present(folder / "config.json") &&
                            !is_present(folder / "chat_template.jinja") &&
                            !is_present(folder / "chat_template.json");
  if (!may_need_one || JsonSection::open(folder / "config.json").string("model_type") != "qwen2_audio")
    return std::nullopt;
  return std::string(kQwen2AudioTemplate);
}

std::span<const Wrapper> audio_wrappers() {
  static const std::array wrappers = {
      Wrapper{.model_type = "whisper",
              .tower_modules = whisper_tower_modules(),
              .text_modules = kWhisperTextModules,
              .read = read_whisper},
      Wrapper{.model_type = "qwen2_audio",
              .text_type = "qwen2",
              .tower_modules = kQwen2AudioTowerModules,
              .text_modules = kQwen2AudioTextModules,
              .read = read_qwen2_audio},
  };
  return wrappers;
}

}  // namespace triga
