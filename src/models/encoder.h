// The stage that turns an image or a recording into rows for the text model.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/tower.h"
#include "graph/graph.h"
#include "media/media_file.h"
#include "models/weights.h"

namespace triga {

// What one run of an encoder reads. All of it starts as zeros.
struct EncoderInput {
  std::span<TokenId> table_rows;   // [rows]: what its Embed nodes look up
  std::span<uint32_t> positions;   // [rows, kPositionAxes]
  std::span<float* const> values;  // for each Input node: [rows, its width]
};

// What the encoder takes in one run, such as a tile. Its rows all see each other.
struct MediaPiece {
  size_t rows = 0;
  size_t tokens = 0;  // the rows of the result, which stand together in the prompt
  // Set if the text model gives the tokens positions on a grid of this width, row by row.
  size_t grid_width = 0;
  // Owns what it reads. It is called on the thread that runs the model, perhaps more than once.
  std::function<void(const EncoderInput&)> fill;
};

struct PreparedMedia {
  // What takes the marker's place, with the placeholder once for each token of each piece.
  std::string text;
  std::vector<MediaPiece> pieces;
};

// Does what transformers' processor does for the model.
struct Processor {
  std::string marker;       // what the chat template writes for an image or a recording
  std::string placeholder;  // the text of one token
  // Decodes and checks the file. `number` counts the request's media from 0. Any thread may call it.
  std::function<PreparedMedia(const MediaFile& file, size_t number)> prepare;
  MediaPiece sample;  // of a typical size, to plan for, to check devices with and to profile
};

struct Encoder {
  Graph graph;  // its result is as MediaUse says
  Processor processor;
};

// The checkpoint has a tower.
Encoder build_encoder(const Checkpoint& checkpoint, std::optional<DType> weight_dtype);

Encoder build_encoder(WeightSource& source, const VisionConfig& config);
Encoder build_encoder(WeightSource& source, const AudioConfig& config);

}  // namespace triga
