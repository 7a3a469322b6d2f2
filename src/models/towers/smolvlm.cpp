// SmolVLM: an image is cut into tiles, which a small copy of the whole follows. SigLIP encodes each alone,
// and a pixel shuffle puts neighbouring patches side by side for one projection.
#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "models/towers/patches.h"
#include "models/towers/vision.h"

namespace triga {
namespace {

constexpr std::string_view kSmolVlmImage = "<image>";
constexpr std::string_view kAroundImage = "<fake_token_around_image>";

// The size with the longer edge at `length`, and the other in proportion, as `settle` rounds it. The
// arithmetic is the processor's, since a last bit can add a row of tiles.
template <class Settle>
ImageSize with_longest_edge(ImageSize size, size_t length, Settle settle) {
  const double ratio = static_cast<double>(size.width) / static_cast<double>(size.height);
  const auto other = [&](double exact) { return settle(static_cast<size_t>(exact)); };
  return size.width >= size.height ? ImageSize{length, other(static_cast<double>(length) / ratio)}
                                   : ImageSize{other(static_cast<double>(length) * ratio), length};
}

ImageSize first_size(ImageSize size, size_t longest_edge) {
  size = with_longest_edge(size, longest_edge,
                           [](size_t edge) { return std::max<size_t>(round_up(edge, 2), 1); });
  if (std::max(size.width, size.height) <= SmolVlmConfig::kMaxEdge) return size;
  return with_longest_edge(size, SmolVlmConfig::kMaxEdge,
                           [](size_t edge) { return std::max<size_t>(edge, 1); });
}

ImageSize size_in_whole_tiles(ImageSize size, size_t tile) {
  return with_longest_edge(size, round_up(std::max(size.width, size.height), tile),
                           [tile](size_t edge) { return std::max(round_up(edge, tile), tile); });
}

PreparedMedia prepare_smolvlm(Image image, const VisionConfig& config, const SmolVlmConfig& own) {
  const ImageSize tile{config.image_size, config.image_size};
  const std::string tokens = repeated(kSmolVlmImage, config.tokens());
  const ImageSize size = first_size(image.size, own.longest_edge);
  image = resize_for(config, std::move(image), size);
  image = resize_for(config, std::move(image), own.splits ? size_in_whole_tiles(size, tile.width) : tile);

  PreparedMedia media;
  if (image.size != tile) {
    for (size_t row = 0; row < image.size.height / tile.height; ++row) {
      for (size_t column = 0; column < image.size.width / tile.width; ++column) {
        media.text += fmt::format("{}<row_{}_col_{}>{}", kAroundImage, row + 1, column + 1, tokens);
        media.pieces.push_back(
            piece_of_image(crop(image, column * tile.width, row * tile.height, tile), config));
      }
      media.text += '\n';
    }
    media.text += '\n';
    image = resize_for(config, std::move(image), tile);
  }
  media.text += fmt::format("{0}<global-img>{1}{0}", kAroundImage, tokens);
  media.pieces.push_back(piece_of_image(std::move(image), config));
  return media;
}

Value smolvlm_tower(Builder& g, WeightSource& source, const VisionConfig& config) {
  const auto scope = g.scope("vision");
  const size_t merged = config.merge * config.merge;
  const Value x = g.merge_rows("shuffle", siglip(g, source, config), {.count = merged});
  return g.linear("projection", x,
                  Weights(source)["projection"].linear(source.config().hidden_size, merged * config.hidden));
}

}  // namespace

Encoder build_vision(WeightSource& source, const VisionConfig& config, const SmolVlmConfig& own) {
  Builder g;
  const Value tokens = smolvlm_tower(g, source, config);
  Processor processor{
      .marker = std::string(kSmolVlmImage),
      .placeholder = std::string(kSmolVlmImage),
      .prepare = [config, own](
                     const MediaFile& file,
                     size_t /*number*/) { return prepare_smolvlm(decode_image(file), config, own); },
  };
  processor.sample = piece_of_image(plain_image({config.image_size, config.image_size}), config);
  return {std::move(g).finish(tokens), std::move(processor)};
}

}  // namespace triga
