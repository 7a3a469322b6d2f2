// The arithmetic is that of PyTorch's antialiased interpolation of bytes: weights in 16-bit fixed point, and
// sums in 32 bits. It is exact, so every machine gives the same pixels.
#include "media/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <span>

#include "base/error.h"

namespace triga {
namespace {

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double filter_radius(ResizeFilter filter) {
  if (filter == ResizeFilter::kBilinear) return 1;
  return filter == ResizeFilter::kBicubic ? 2 : 3;
}

double filter_weight(ResizeFilter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= filter_radius(filter)) return 0;
  if (filter == ResizeFilter::kBilinear) return 1 - x;
  if (filter == ResizeFilter::kLanczos) return sinc(x) * sinc(x / 3);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;  // Keys's, with a = -0.5
}

// Makes each of `to` lines as a weighted sum of some of `from` lines.
class LineMixer {
 public:
  LineMixer(size_t from, size_t to, ResizeFilter filter) {
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double widening = std::max(scale, 1.0);
    const double radius = filter_radius(filter) * widening;
    std::vector<double> exact;
    for (size_t line = 0; line < to; ++line) {
      const double centre = scale * (static_cast<double>(line) + 0.5);
      const auto first = static_cast<size_t>(std::max(centre - radius + 0.5, 0.0));
      const size_t end = std::min(static_cast<size_t>(std::floor(centre + radius + 0.5)), from);
      taps_.push_back({first, end - first, exact.size()});
      for (size_t source = first; source < end; ++source)
        exact.push_back(filter_weight(filter, (static_cast<double>(source) - centre + 0.5) * (1 / widening)));
      const std::span<double> weights = std::span(exact).last(end - first);
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      for (double& weight : weights) weight /= total;
    }
    const double largest = *std::ranges::max_element(exact);
    while (shift_ < 22 && std::lround(std::ldexp(largest, shift_ + 1)) <= INT16_MAX) ++shift_;
    weights_.reserve(exact.size());
    for (const double weight : exact)
      weights_.push_back(static_cast<int16_t>(std::lround(std::ldexp(weight, shift_))));
  }

  // lines: [from, length]; out: [length].
  void mix(size_t line, const uint8_t* lines, size_t length, uint8_t* out) const {
    size_t done = 0;
    for (; done + kLanes <= length; done += kLanes) mix_lanes<kLanes>(line, lines + done, length, out + done);
    for (; done < length; ++done) mix_lanes<1>(line, lines + done, length, out + done);
  }

 private:
  static constexpr size_t kLanes = 32;

  struct Taps {
    size_t first_line;
    size_t count;
    size_t first_weight;
  };

  template <size_t kCount>
  void mix_lanes(size_t line, const uint8_t* lines, size_t stride, uint8_t* __restrict out) const {
    const Taps taps = taps_[line];
    const int shift = shift_;
    int32_t sums[kCount];
    for (int32_t& sum : sums) sum = 1 << (shift - 1);
    for (size_t tap = 0; tap < taps.count; ++tap) {
      const int16_t weight = weights_[taps.first_weight + tap];
      const uint8_t* source = lines + (taps.first_line + tap) * stride;
#pragma GCC unroll 1  // unrolled first, it is not vectorised
      for (size_t i = 0; i < kCount; ++i) sums[i] += weight * static_cast<int16_t>(source[i]);
    }
#pragma GCC unroll 1
    for (size_t i = 0; i < kCount; ++i) {
      const auto value = static_cast<int16_t>(sums[i] >> shift);
      out[i] = static_cast<uint8_t>(std::min<int16_t>(std::max<int16_t>(value, 0), 255));
    }
  }

  std::vector<Taps> taps_;
  std::vector<int16_t> weights_;
  int shift_ = 0;  // bits after the weights' point
};

Image blank_image(ImageSize size) { return {size, std::vector<uint8_t>(size.width * size.height * 3)}; }

Image resize_height(const Image& image, size_t height, ResizeFilter filter) {
  const LineMixer mixer(image.size.height, height, filter);
  const size_t length = image.size.width * 3;
  Image resized = blank_image({image.size.width, height});
  for (size_t y = 0; y < height; ++y) mixer.mix(y, image.rgb.data(), length, &resized.rgb[y * length]);
  return resized;
}

// A strip of rows at a time is transposed, so that its columns are lines.
Image resize_width(const Image& image, size_t width, ResizeFilter filter) {
  constexpr size_t kRows = 32;
  constexpr size_t kLength = kRows * 3;
  const size_t old_width = image.size.width;
  const LineMixer mixer(old_width, width, filter);
  Image resized = blank_image({width, image.size.height});
  std::vector<uint8_t> columns(old_width * kLength);
  for (size_t top = 0; top < image.size.height; top += kRows) {
    const size_t rows = std::min(kRows, image.size.height - top);
    const uint8_t* in = &image.rgb[top * old_width * 3];
    uint8_t* out = &resized.rgb[top * width * 3];
    for (size_t x = 0; x < old_width; ++x) {
      uint8_t* column = &columns[x * kLength];
      for (size_t y = 0; y < rows; ++y) std::memcpy(column + y * 3, in + (y * old_width + x) * 3, 3);
    }
    for (size_t x = 0; x < width; ++x) {
      uint8_t column[kLength];
      mixer.mix(x, columns.data(), kLength, column);
      for (size_t y = 0; y < rows; ++y) std::memcpy(out + (y * width + x) * 3, column + y * 3, 3);
    }
  }
  return resized;
}

// In floats, which decide where a centre falls on an edge.
size_t nearest_line(size_t line, size_t from, size_t to) {
  const float scale = static_cast<float>(from) / static_cast<float>(to);
  return std::min(static_cast<size_t>((static_cast<float>(line) + 0.5F) * scale), from - 1);
}

Image resize_nearest(const Image& image, ImageSize size) {
  Image resized = blank_image(size);
  for (size_t y = 0; y < size.height; ++y) {
    const uint8_t* row = &image.rgb[nearest_line(y, image.size.height, size.height) * image.size.width * 3];
    for (size_t x = 0; x < size.width; ++x) {
      std::memcpy(&resized.rgb[(y * size.width + x) * 3],
                  row + nearest_line(x, image.size.width, size.width) * 3, 3);
    }
  }
  return resized;
}

}  // namespace

Image resize(Image image, ImageSize size, ResizeFilter filter) {
  TRIGA_CHECK(size.width > 0 && size.height > 0 && !image.rgb.empty());
  if (size == image.size) return image;
  if (filter == ResizeFilter::kNearest) return resize_nearest(image, size);
  if (size.width != image.size.width) image = resize_width(image, size.width, filter);
  if (size.height != image.size.height) image = resize_height(image, size.height, filter);
  return image;
}

}  // namespace triga
