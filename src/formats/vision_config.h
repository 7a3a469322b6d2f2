// An image's encoder and its preprocessing, whichever format they came in.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace triga {

// Pillow's numbers, which configs use.
enum class Resample { kNearest = 0, kLanczos = 1, kBilinear = 2, kBicubic = 3 };

// The encoder is given (byte * scale - mean) / deviation for each of red, green and blue.
struct PixelConfig {
  Resample resample = Resample::kBilinear;
  double scale = 1.0 / 255;
  std::array<float, 3> mean = {0.5F, 0.5F, 0.5F};
  std::array<float, 3> deviation = {0.5F, 0.5F, 0.5F};
};

// SmolVLM brings an image's longest edge to one length, whether up or down, and cuts it into tiles.
struct SmolVlmConfig {
  static constexpr size_t kMaxEdge = 4096;  // the processor's own limit on that length

  size_t longest_edge = 0;
  bool splits = true;
};

// Gemma 3 may follow an oblong image with crops along its longer side.
struct PanAndScan {
  size_t min_crop_size = 256;
  size_t max_crops = 4;
  double min_ratio = 1.2;
};

struct Gemma3VisionConfig {
  std::optional<PanAndScan> pan_and_scan;
  std::string placeholder = "<image_soft_token>";
};

// Qwen3-VL and Qwen3.5 keep an image's shape, and bring only its area into a range.
struct Qwen3VisionConfig {
  size_t min_pixels = 0;
  size_t max_pixels = 0;
  size_t frames = 2;  // in a patch; an image is that many equal ones
  double rope_theta = 10000;
  std::vector<size_t> deep_layers;  // ascending: those whose results also go to the text model's first layers
};

struct VisionConfig {
  size_t hidden = 0;
  size_t inner = 0;  // of the MLP
  size_t heads = 0;
  size_t layers = 0;
  float epsilon = 1e-6F;
  std::string activation = "gelu_pytorch_tanh";

  size_t patch = 0;       // pixels on a side
  size_t image_size = 0;  // likewise, of the square that the learnt positions cover
  size_t merge = 0;       // a token is made of merge x merge patches

  PixelConfig pixels;
  std::variant<SmolVlmConfig, Gemma3VisionConfig, Qwen3VisionConfig> family;

  // These two are of that square.
  size_t patches_a_side() const { return image_size / patch; }
  size_t tokens() const { return (patches_a_side() / merge) * (patches_a_side() / merge); }
};

}  // namespace triga
