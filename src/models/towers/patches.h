// From an image's pixels to the rows of a vision encoder.
#pragma once

#include <cstddef>

#include "formats/vision_config.h"
#include "media/image.h"
#include "models/encoder.h"

namespace triga {

// An image's patches. They are taken token by token, so that those that merge are consecutive; both the
// tokens and the patches of one go row by row.
struct PatchGrid {
  struct Place {
    size_t row = 0;
    size_t column = 0;
  };

  // Pixels that fill no patch are left out.
  PatchGrid(ImageSize size, const VisionConfig& config)
      : rows(size.height / config.patch), columns(size.width / config.patch), merge(config.merge) {}

  size_t patches() const { return rows * columns; }
  size_t tokens() const { return patches() / (merge * merge); }
  Place place(size_t patch) const {
    const size_t token = patch / (merge * merge);
    return {token / (columns / merge) * merge + patch / merge % merge,
            token % (columns / merge) * merge + patch % merge};
  }
  // For each patch, the row that it looks up in a table of the grid's places.
  void write_table_rows(std::span<TokenId> table_rows) const;

  size_t rows;
  size_t columns;
  size_t merge;
};

inline size_t patch_values(const VisionConfig& config) { return 3 * config.patch * config.patch; }

// One run on the whole image, whose patches go to the first Input node as [3, patch, patch] each. Each
// looks up the row of its place on the grid.
MediaPiece piece_of_image(Image image, const VisionConfig& config);

// With the model's own filter.
Image resize_for(const VisionConfig& config, Image image, ImageSize size);

// What lies inside the image of the rectangle from (left, top) on.
Image crop(const Image& image, size_t left, size_t top, ImageSize size);

// Of one colour, for Processor::sample.
Image plain_image(ImageSize size);

}  // namespace triga
