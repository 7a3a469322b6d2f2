// Gemma 3's tower: SigLIP sees the image squeezed into a square. Neighbouring patches are averaged, normed
// and projected, and the tokens are not scaled as those of text are.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "models/towers/patches.h"
#include "models/towers/vision.h"

namespace triga {
namespace {

constexpr std::string_view kStartOfImage = "<start_of_image>";

// Along the longer edge, if the image is oblong and large enough.
std::vector<Image> pan_and_scan(const Image& image, const PanAndScan& rules) {
  const auto [shorter, longer] = std::minmax(image.size.width, image.size.height);
  const double ratio = static_cast<double>(longer) / static_cast<double>(shorter);
  if (ratio < rules.min_ratio) return {};
  const size_t wanted = std::min(static_cast<size_t>(std::lround(ratio)), longer / rules.min_crop_size);
  const size_t length = ceil_div(longer, std::min(std::max<size_t>(wanted, 2), rules.max_crops));
  if (std::min(length, shorter) < rules.min_crop_size) return {};

  std::vector<Image> crops;
  for (size_t start = 0; start < longer; start += length) {
    crops.push_back(image.size.width == longer ? crop(image, start, 0, {length, shorter})
                                               : crop(image, 0, start, {shorter, length}));
  }
  return crops;
}

PreparedMedia prepare_gemma3(Image image, const VisionConfig& config, const Gemma3VisionConfig& own) {
  const std::string tokens =
      fmt::format("\n\n{}{}<end_of_image>\n\n", kStartOfImage, repeated(own.placeholder, config.tokens()));
  std::vector<Image> views = own.pan_and_scan ? pan_and_scan(image, *own.pan_and_scan) : std::vector<Image>();
  PreparedMedia media{tokens};
  if (!views.empty()) {
    media.text = fmt::format("Here is the original image {} and here are some crops to help you see better{}",
                             tokens, repeated(" " + tokens, views.size()));
  }
  views.insert(views.begin(), std::move(image));
  for (Image& view : views) {
    media.pieces.push_back(
        piece_of_image(resize_for(config, std::move(view), {config.image_size, config.image_size}), config));
  }
  return media;
}

// From a matrix that is stored as [columns, rows].
op::Linear transposed_linear(WeightSource& source, const std::string& name, size_t rows, size_t columns) {
  const std::vector<float> stored = source.values(name, {columns, rows});
  std::vector<float> values(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) values[i % rows * columns + i / rows] = stored[i];
  return {{make_tensor(name, {rows, columns}, values)}};
}

Value gemma3_tower(Builder& g, WeightSource& source, const VisionConfig& config) {
  const auto scope = g.scope("vision");
  Value x = g.merge_rows("pool", siglip(g, source, config),
                         {.count = config.merge * config.merge, .average = true});
  op::RmsNorm norm = Weights(source)["mm_soft_emb_norm"].rms_norm(config.hidden);
  norm.epsilon = config.epsilon;
  x = g.rms_norm("token_norm", x, std::move(norm));
  return g.linear(
      "projection", x,
      transposed_linear(source, "mm_input_projection_weight", source.config().hidden_size, config.hidden));
}

}  // namespace

Encoder build_vision(WeightSource& source, const VisionConfig& config, const Gemma3VisionConfig& own) {
  Builder g;
  const Value tokens = gemma3_tower(g, source, config);
  Processor processor{
      .marker = std::string(kStartOfImage),
      .placeholder = own.placeholder,
      .prepare = [config, own](const MediaFile& file,
                               size_t /*number*/) { return prepare_gemma3(decode_image(file), config, own); },
  };
  processor.sample = piece_of_image(plain_image({config.image_size, config.image_size}), config);
  return {std::move(g).finish(tokens), std::move(processor)};
}

}  // namespace triga
