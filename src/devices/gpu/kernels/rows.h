// The kernels that work on each row by itself.
#pragma once

#include "devices/gpu/kernels/combination.h"
#include "devices/gpu/kernels/source.h"

namespace triga::gpu {

// Activations as the matrix kernels read them.
struct NarrowRows {
  uint16_t* values = nullptr;  // [rows, pitch] in F16, zero-padded
  int pitch = 0;
  float* factors = nullptr;         // [rows]: the power of two that restores a row
  const uint32_t* order = nullptr;  // the column that each takes; or null
};

// All that lies between two matrix products, in one pass. Any of the three outputs may be null. The grid is
// [rows, 1], or [rows, any] if only `combined` is wanted.
struct RowArgs {
  static constexpr int kMostThreads = 1024;
  static constexpr int kSharedBytes = 256;  // and a row's floats, padded to 4, unless they go to `spill`

  int width = 0;
  Combination combination = Combination::kFirst;
  Source first;
  Source second;
  const uint32_t* picked_rows = nullptr;  // of the sources; or null
  float* combined = nullptr;

  const float* norm_scale = nullptr;  // padded to 4; null for no norm
  float epsilon = 0;
  float* normed = nullptr;
  Combination ending = Combination::kFirst;  // if another, `normed` gets that of `partner` and itself
  const float* partner = nullptr;            // [rows, width]

  NarrowRows narrow;
  float* spill = nullptr;  // [rows, width padded to 4]

  Activation activation = Activation::kNone;  // of the combination, before it is written or normed
  const float* norm_bias = nullptr;           // padded to 4; if set, the norm is a layer norm
};

// Copies rows, or the means of runs of them. The grid is [rows written, runs of columns].
struct RowCopyArgs {
  static constexpr int kThreads = 256;

  const float* from;
  int from_pitch;
  float* to;
  int to_pitch;
  int width;
  const uint32_t* picked_rows = nullptr;  // where each run starts; or null
  int terms = 1;                          // rows in a run
};

// The grid is [rows].
struct AnglesArgs {
  static constexpr int kThreads = 64;

  const uint32_t* positions;  // [rows, axis_count]
  int axis_count;
  const uint8_t* axes;  // for each pair; or null for the first
  const float* frequencies;
  int pairs;
  float magnitude;
  float* angles;  // [rows, 2 * pairs]
};

// Brings a step's description from mapped memory, whose first word says how many vectors of 16 bytes it has.
struct FetchArgs {
  static constexpr int kThreads = 256;

  const uint32_t* from;
  uint32_t* to;
};

Kernel<RowArgs> row_kernel(const RowArgs& args);
Kernel<RowCopyArgs> row_copy_kernel();
Kernel<AnglesArgs> angles_kernel();
Kernel<FetchArgs> fetch_kernel();

}  // namespace triga::gpu
