#include "media/audio.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <new>
#include <utility>

#include <samplerate.h>

#include "base/arithmetic.h"
#include "media/audio_codecs.h"

namespace triga {
namespace {

constexpr size_t kLowestAudioRate = 1000;
constexpr size_t kHighestAudioRate = 384000;
constexpr size_t kMaxAudioChannels = 64;
constexpr size_t kMaxAudioHours = 12;
constexpr size_t kMaxAudioSamples = size_t{1} << 32;  // of all channels
// Full scale is 1, but some programs write floats on the scale of integers. Squares of this are still finite.
constexpr float kLargestSample = 1e10F;

std::unique_ptr<AudioDecoder> open_decoder(const MediaFile& file) {
  const TypedBytes content = identify(file, MediaKind::kAudio);
  return content.type == FileType::kMp3 ? open_mp3(file, content.bytes) : open_with_sndfile(file, content);
}

}  // namespace

void check_audio_limits(const MediaFile& file, const AudioFormat& format) {
  if (format.rate < kLowestAudioRate || format.rate > kHighestAudioRate) {
    fail(ErrorKind::kLimitExceeded, "{} has a sample rate of {} Hz. The limits are {} and {} Hz.", file.name,
         format.rate, kLowestAudioRate, kHighestAudioRate);
  }
  if (format.channels > kMaxAudioChannels) {
    fail(ErrorKind::kLimitExceeded, "{} has {} channels. The limit is {}.", file.name, format.channels,
         kMaxAudioChannels);
  }
  if (format.frames > kMaxAudioHours * 3600 * format.rate) {
    fail(ErrorKind::kLimitExceeded, "{} lasts {:.1f} hours. The limit is {}. Split it.", file.name,
         static_cast<double>(format.frames) / static_cast<double>(3600 * format.rate), kMaxAudioHours);
  }
  if (format.frames * format.channels > kMaxAudioSamples) {
    fail(ErrorKind::kLimitExceeded, "{} has {} samples in its channels together. The limit is {}. Split it.",
         file.name, format.frames * format.channels, kMaxAudioSamples);
  }
}

struct AudioReader::State {
  State(MediaFile given, size_t rate)
      : file(std::move(given)),
        decoder(open_decoder(file)),
        format(decoder->format()),
        ratio(static_cast<double>(rate) / static_cast<double>(format.rate)),
        samples(ceil_div(format.frames * rate, format.rate)) {
    if (format.frames == 0) fail(ErrorKind::kInvalidFile, "{} is empty: it has no samples", file.name);
    if (rate == format.rate) return;
    if (src_is_valid_ratio(ratio) == 0)
      fail(ErrorKind::kUnsupported, "{} cannot be resampled from {} to {} Hz", file.name, format.rate, rate);
    int error = 0;
    resampler.reset(src_new(SRC_SINC_MEDIUM_QUALITY, 1, &error));
    if (!resampler) throw std::bad_alloc();
  }

  // Past the end it gives silence, which pushes the last samples out of the resampler.
  void refill() {
    const size_t wanted = std::min(buffer.size(), format.frames - frames_read);
    if (wanted == 0) {
      buffer.fill(0);
      pending = buffer;
      return;
    }
    pending = std::span(buffer).first(decoder->read(std::span(buffer).first(wanted)));
    if (pending.empty())
      fail_as_damaged(file, fmt::format("it states {} samples, but has {}", format.frames, frames_read));
    for (const float sample : pending) {
      if (!std::isfinite(sample) || std::abs(sample) > kLargestSample)
        fail_as_damaged(file, fmt::format("sample {} is {}", frames_read, sample));
      ++frames_read;
    }
  }

  // Takes some of the pending samples, and gives how many it wrote.
  size_t convert(std::span<float> out) {
    if (!resampler) {
      const size_t count = std::min(pending.size(), out.size());
      std::copy_n(pending.begin(), count, out.begin());
      pending = pending.subspan(count);
      return count;
    }
    SRC_DATA step{};
    step.data_in = pending.data();
    step.input_frames = static_cast<long>(pending.size());
    step.data_out = out.data();
    step.output_frames = static_cast<long>(std::min(out.size(), buffer.size()));
    step.src_ratio = ratio;
    if (const int error = src_process(resampler.get(), &step))
      fail(ErrorKind::kInternal, "{} cannot be resampled: {}", file.name, src_strerror(error));
    pending = pending.subspan(static_cast<size_t>(step.input_frames_used));
    return static_cast<size_t>(step.output_frames_gen);
  }

  const MediaFile file;
  const std::unique_ptr<AudioDecoder> decoder;
  const AudioFormat format;
  const double ratio;
  const size_t samples;
  std::unique_ptr<SRC_STATE, SRC_STATE* (*)(SRC_STATE*)> resampler{nullptr, src_delete};
  std::array<float, 4096> buffer{};
  std::span<const float> pending;  // of the buffer, at the file's rate
  size_t frames_read = 0;
  size_t samples_given = 0;
};

AudioReader::AudioReader(MediaFile file, size_t sample_rate)
    : state_(std::make_unique<State>(std::move(file), sample_rate)) {}

AudioReader::~AudioReader() = default;
AudioReader::AudioReader(AudioReader&&) noexcept = default;
AudioReader& AudioReader::operator=(AudioReader&&) noexcept = default;

size_t AudioReader::samples() const { return state_->samples; }

size_t AudioReader::read(std::span<float> samples) {
  State& state = *state_;
  const size_t count = std::min(samples.size(), state.samples - state.samples_given);
  for (std::span<float> out = samples.first(count); !out.empty(); out = out.subspan(state.convert(out))) {
    if (state.pending.empty()) state.refill();
  }
  state.samples_given += count;
  return count;
}

}  // namespace triga
