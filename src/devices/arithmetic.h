// What a device declares of its own rounding. `verify` derives its tolerances from this alone.
#pragma once

namespace triga {

enum class Precision {
  kF32,
  kF16,
  kBF16,
  kInt8Blocks,  // 8 bits, with a scale for each 32 values
  kInt8Rows,    // 8 bits, with a scale for each row
};

struct Arithmetic {
  Precision inputs = Precision::kF32;   // what activations are rounded to before they are used
  Precision weights = Precision::kF32;  // likewise for weights, once dequantised
  Precision sums = Precision::kF32;     // what accumulators and results are held in; a float format

  bool operator==(const Arithmetic&) const = default;
};

}  // namespace triga
