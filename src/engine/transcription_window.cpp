#include "engine/transcription_window.h"

#include <algorithm>
#include <cmath>

namespace triga {
namespace {

constexpr float kSilentAmplitude = 2.0F / 32768;
constexpr double kShortestWordSeconds = 0.1;

}  // namespace

RecordingWindow::RecordingWindow(const MediaFile& file, const AudioConfig& config)
    : config_(config), reader_(file, config.sample_rate) {
  refill();
}

std::span<const float> RecordingWindow::samples() const {
  return std::span(samples_).first(std::min(samples_.size(), config_.window_samples()));
}

double RecordingWindow::time_of(size_t row) const {
  return config_.seconds(first_ + std::min(row * config_.row_samples(), samples().size()));
}

double RecordingWindow::duration() const {
  return config_.seconds(std::max(first_ + samples_.size(), goes_on() ? reader_.samples() : 0));
}

bool RecordingWindow::is_silent() const {
  return std::ranges::all_of(samples(), [](float sample) { return std::abs(sample) <= kSilentAmplitude; });
}

bool RecordingWindow::advance(size_t rows) {
  const bool has_more = goes_on();
  const size_t passed = std::min(rows * config_.row_samples(), samples().size());
  samples_.erase(samples_.begin(), samples_.begin() + static_cast<ptrdiff_t>(passed));
  first_ += passed;
  if (has_more) refill();
  return config_.seconds(samples_.size()) >= kShortestWordSeconds;
}

void RecordingWindow::refill() {
  const size_t held = samples_.size();
  samples_.resize(config_.window_samples() + 1);
  samples_.resize(held + reader_.read(std::span(samples_).subspan(held)));
}

}  // namespace triga
