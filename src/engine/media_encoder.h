#pragma once

#include <span>

#include "models/encoder.h"
#include "triga/outputs.h"

namespace triga {

// A model's encoder of images or audio, on its devices. Any thread may call it.
class MediaEncoder {
 public:
  virtual ~MediaEncoder() = default;

  virtual const Processor& processor() const = 0;
  virtual size_t row_size() const = 0;  // a row is as MediaUse says
  // result: [piece.tokens, row_size()]. Throws kNumeric if it is not finite.
  virtual RanOn encode(const MediaPiece& piece, std::span<float> result) = 0;
};

}  // namespace triga
