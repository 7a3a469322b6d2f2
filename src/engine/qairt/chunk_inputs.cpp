#include "engine/qairt/chunk_inputs.h"

#include <algorithm>
#include <cmath>

#include "models/rope.h"

namespace triga::qairt {

ChunkInputs::ChunkInputs(const Bundle& bundle, const std::byte* embeddings)
    : bundle_(bundle), embeddings_(embeddings), angles_(rope_angles(bundle.rope)) {
  cos_.reserve(bundle.sizes.back().rows * angles_.frequencies.size());
  sin_.reserve(cos_.capacity());
}

void ChunkInputs::start(const Chunk& chunk) {
  chunk_ = chunk;
  cos_.clear();
  sin_.clear();
  for (size_t row = 0; row < chunk.size.rows; ++row) {
    const auto position = chunk.media.position(chunk.past + std::min(row, chunk.tokens.size() - 1));
    for (size_t pair = 0; pair < angles_.frequencies.size(); ++pair) {
      const float angle = static_cast<float>(position[angles_.axes.empty() ? 0 : angles_.axes[pair]]) *
                          angles_.frequencies[pair];
      cos_.push_back(std::cos(angle) * angles_.magnitude);
      sin_.push_back(std::sin(angle) * angles_.magnitude);
    }
  }
}

void ChunkInputs::write(const TensorSpec& input, std::byte* out) const {
  switch (input.role) {
    case Role::kTokenIds: return write_token_ids(out);
    case Role::kEmbeddings: return write_embeddings(input.encoding, out);
    case Role::kMask: return write_mask(input.encoding, out);
    case Role::kCos: return encode(cos_, input.encoding, out);
    case Role::kSin: return encode(sin_, input.encoding, out);
    case Role::kMediaMask: return write_media_mask(input.encoding, out);
    case Role::kDeepRows: return write_deep_rows(input, out);
    default: return;
  }
}

void ChunkInputs::write_token_ids(std::byte* out) const {
  const std::span ids(reinterpret_cast<int32_t*>(out), chunk_.size.rows);
  std::fill(std::ranges::copy(chunk_.tokens, ids.begin()).out, ids.end(), bundle_.pad_token);
}

void ChunkInputs::write_embeddings(const Encoding& encoding, std::byte* out) const {
  const size_t width = bundle_.config.hidden_size;
  const Encoding& stored = bundle_.embeddings->encoding;
  for (size_t row = 0; row < chunk_.size.rows; ++row, out += width * encoding.bytes()) {
    if (chunk_.is_media(row)) {
      encode(media_row(row, 0), encoding, out);
    } else {
      const auto token =
          static_cast<size_t>(row < chunk_.tokens.size() ? chunk_.tokens[row] : bundle_.pad_token);
      convert(embeddings_ + token * width * stored.bytes(), stored, out, encoding, width);
    }
  }
}

// The past starts at the first column, and the chunk takes the last. Padding attends as tokens do: a row that
// saw nothing could give values that are not finite, which no mask hides from the others.
void ChunkInputs::write_mask(const Encoding& encoding, std::byte* out) const {
  const auto run = [&](float value, size_t columns) {
    fill_encoded(value, encoding, out, columns);
    out += columns * encoding.bytes();
  };
  for (size_t row = 0; row < chunk_.size.rows; ++row) {
    run(0, chunk_.past);
    run(masked_value(encoding), chunk_.size.past() - chunk_.past);
    run(0, row + 1);
    run(masked_value(encoding), chunk_.size.rows - row - 1);
  }
}

void ChunkInputs::write_media_mask(const Encoding& encoding, std::byte* out) const {
  for (size_t row = 0; row < chunk_.size.rows; ++row)
    fill_encoded(chunk_.is_media(row) ? 1 : 0, encoding, out + row * encoding.bytes(), 1);
}

// The graph reads the first row even for text, and masks it.
void ChunkInputs::write_deep_rows(const TensorSpec& input, std::byte* out) const {
  const size_t width = bundle_.config.hidden_size;
  fill_encoded(0, input.encoding, out, width);
  for (size_t row = 0; row < chunk_.tokens.size(); ++row) {
    if (!chunk_.is_media(row)) continue;
    encode(media_row(row, 1 + input.layer), input.encoding, out);
    out += width * input.encoding.bytes();
  }
}

std::span<const float> ChunkInputs::media_row(size_t row, size_t part) const {
  const size_t width = bundle_.config.hidden_size;
  const size_t parts = 1 + bundle_.config.media->deep_layers;
  return {chunk_.media.row(chunk_.past + row, parts * width) + part * width, width};
}

}  // namespace triga::qairt
