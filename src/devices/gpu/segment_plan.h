// A segment's steps, and where all that they write lies in the context's scratch.
#pragma once

#include <vector>

#include "devices/device.h"
#include "devices/gpu/fusion.h"
#include "devices/gpu/pass.h"

namespace triga::gpu {

struct SegmentPlan {
  SegmentPlan(const Card& card, const Graph& graph, Segment segment, const CompileOptions& options);

  // The same steps, with room for larger passes.
  SegmentPlan enlarged(const Card& card, const Graph& graph, Capacity room) const;

  bool invariant;
  std::optional<size_t> planned_rows;  // if it is invariant: what its products' splits are chosen for
  Capacity capacity;
  std::vector<Step> steps;
  std::vector<Value> entering;
  std::vector<Value> escaping;
  bool draws_tokens;
  size_t least_blas_tokens = SIZE_MAX;  // of any linear

  // By node: whether the next step alone reads it, and can take it from the kernels that make it. Memory then
  // has room for one row of it, unless it is attention's.
  std::vector<bool> is_handed_on;

  // In bytes.
  std::vector<size_t> values;  // by node
  size_t products;             // of one step's linears or experts
  size_t narrow;               // their input
  size_t token_factors;
  size_t spill;  // for rows that shared memory cannot hold
  size_t dense;  // weights in F16, for the vendor's library
  size_t dense_bytes = 0;
  size_t blas_workspace;
  size_t queries;
  size_t dense_kv;    // dense attention's pool
  size_t normed_row;  // a layer norm's result, for the kernel that multiplies one row
  size_t gathered;    // the experts' rows
  size_t partials;
  size_t draw_scratch;
  size_t bytes;
};

// In F16 values.
size_t narrow_pitch(size_t width);
// What the row kernel needs to keep a row.
size_t row_shared_bytes(size_t width);

}  // namespace triga::gpu
