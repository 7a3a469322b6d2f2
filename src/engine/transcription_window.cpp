#include "engine/transcription_window.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace triga {
namespace {

constexpr float kSilentAmplitude = 2.0F / 32768;
constexpr double kShortestWordSeconds = 0.1;
constexpr size_t kStretchesInASecond = 10;
constexpr double kSteadyEnergyRatio = 2;

// An `emphasis` of 1 measures the changes from sample to sample, in which high tones count for more.
bool has_even_energy(std::span<const float> samples, size_t stretch, double emphasis) {
  double least = HUGE_VAL;
  double most = 0;
  for (; samples.size() >= stretch; samples = samples.subspan(stretch)) {
    double energy = 0;
    for (size_t i = 1; i < stretch; ++i) {
      const double value = samples[i] - emphasis * samples[i - 1];
      energy += value * value;
    }
    least = std::min(least, energy);
    most = std::max(most, energy);
  }
  return most <= kSteadyEnergyRatio * least;
}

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

bool RecordingWindow::is_steady() const {
  const size_t stretch = ceil_div(config_.sample_rate, kStretchesInASecond);
  // Hum could hide speech from the first measure, and hiss from the second.
  return samples().size() >= config_.sample_rate && has_even_energy(samples(), stretch, 0) &&
         has_even_energy(samples(), stretch, 1);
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
