// All that the CPU device needs of an instruction set. Kernels run on one thread and allocate nothing.
//
// Weights are repacked so that a vector's lanes are consecutive output rows: a *panel*. Each output is then
// one lane's sum over the columns, in column order, however many tokens are in flight. That is what makes
// results independent of batching, and it needs no horizontal sums.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"

namespace triga::cpu {

constexpr size_t kMaxLanes = 16;
constexpr size_t kTilePanels = 4;    // a tile is the unit of work
constexpr size_t kChunkTokens = 48;  // tokens that pass a tile together; their sums stay in L1
constexpr size_t kColumnSpan = 256;  // activations are prepared this many columns at a time
constexpr size_t kRunValues = 32;    // grouped integers are multiplied in runs of this many columns

// A panel of grouped integers is a row of *spans*. A span is `runs` runs of codes, each a PackedQuads, then a
// scale for each lane, then, if there are any, each lane's zero point less the middle code, as an int8. The
// last span may have fewer runs. A group is one span or more.
struct GroupForm {
  size_t bits = 0;
  size_t runs = 0;         // 1, 2, 4 or 8
  size_t scale_bytes = 0;  // f16 or f32
  bool has_zeros = false;
};

struct Tile {
  const std::byte* first_panel;
  size_t panel_stride;
  size_t columns;
  GroupForm form;             // of grouped integers alone
  bool fetches_next = false;  // a hint: the next tile is to come into cache while this one is multiplied
};

// For one weight format. Grouped integers lack the first three, which are GroupedPanels' work.
struct MatrixKernels {
  size_t (*panel_bytes)(size_t columns);
  // rows: a pointer for each lane, to a row as a file stores it.
  void (*pack_panel)(const std::byte* const* rows, size_t columns, std::byte* panel);
  void (*unpack_row)(const std::byte* panel, size_t lane, size_t columns, float* row);

  // A chunk of n tokens takes n * token_bytes(columns).
  size_t (*token_bytes)(size_t columns);
  // Puts one column span of a chunk into the form that `multiply` reads. x: each token's values in that span.
  void (*prepare)(const float* const* x, size_t tokens, size_t columns, size_t first_column,
                  std::byte* chunk);
  // sums: [tokens, kTilePanels * lanes]
  void (*multiply)(const Tile& tile, const std::byte* chunk, size_t tokens, float* sums);
  // The same sums, from rows of floats that are `stride` apart. The columns are even. Null if activations
  // must be rounded first.
  void (*multiply_floats)(const Tile& tile, const float* x, size_t stride, size_t tokens, float* sums);
};

// One KV head of one sequence. Its part of a block is keys [head_dim][block_tokens], so that a vector holds
// consecutive tokens, then values [block_tokens][value_stride]. In Q8_0 those are codes, and f16 scales
// [2 * head_dim / 32][block_tokens] follow.
struct KvHead {
  std::byte* first_block;
  size_t block_stride;
  size_t block_tokens;
  const uint32_t* blocks;
  size_t head_dim;
  size_t value_stride;  // head_dim, rounded up to kMaxLanes
};

// A sequence's slots [begin, end).
struct SeenSlots {
  size_t begin;
  size_t end;
};

// Consecutive tokens of a sequence, with all the query heads that share one KV head.
struct Queries {
  const float* q;  // [tokens][stride]; the heads are the first heads * head_dim values
  float* out;      // as q
  size_t stride;
  size_t heads;
  size_t tokens;
  const SeenSlots* seen;  // [tokens]; neither end falls from one to the next
  float scale;
};

// For one KV format.
struct AttentionKernels {
  // k, v: [tokens][stride]
  void (*store)(const KvHead& kv, size_t first_slot, size_t tokens, const float* k, const float* v,
                size_t stride);
  void (*fetch)(const KvHead& kv, size_t first_slot, size_t tokens, float* k, float* v, size_t stride);
  size_t (*scratch_bytes)(size_t query_rows, size_t value_stride);
  void (*attend)(const KvHead& kv, const Queries& queries, std::byte* scratch);
};

// Rows of floats, `stride` apart. A stride of 0 repeats one row.
template <class Float>
struct Strided {
  Float* data;
  size_t stride;
};
using Source = Strided<const float>;
using Target = Strided<float>;

constexpr size_t kDenseSpan = 96;     // keys of dense attention that are packed and passed together
constexpr size_t kDenseQueries = 64;  // queries that pass a span while it is in cache

// One head of one sequence of dense attention.
struct DenseHead {
  const std::byte* spans;  // span_bytes apart
  size_t keys;
  size_t head_dim;
  float scale;
};

struct DenseKernels {
  size_t (*span_bytes)(size_t head_dim);
  // k, v: [rows][head_dim], with at most kDenseSpan rows
  void (*pack_span)(Source k, Source v, size_t rows, size_t head_dim, std::byte* span);
  size_t (*scratch_bytes)(size_t head_dim);
  // q, out: [queries][head_dim], with at most kDenseQueries rows
  void (*attend)(const DenseHead& head, Source q, Target out, size_t queries, std::byte* scratch);
};

using UnaryKernel = void (*)(Source a, Target out, size_t rows, size_t width);
using PairwiseKernel = void (*)(Source a, Source b, Target out, size_t rows, size_t width);

struct RowKernels {
  UnaryKernel copy;
  UnaryKernel gelu;
  UnaryKernel gelu_tanh;
  void (*scale)(Source a, float factor, Target out, size_t rows, size_t width);
  // sum += a * factor
  void (*add_scaled)(const float* a, float factor, float* sum, size_t width);
  PairwiseKernel add;
  PairwiseKernel multiply;
  PairwiseKernel swiglu;
  PairwiseKernel geglu;
  PairwiseKernel sigmoid_gate;
  float (*sum_of_squares)(const float* x, size_t size);
  // x, out: [runs, size]
  void (*rms_norm)(const float* x, const float* scale, float epsilon, float* out, size_t runs, size_t size);
  void (*layer_norm)(const float* x, const float* scale, const float* bias, float epsilon, float* out,
                     size_t size);
  // x, out: [heads, head_dim]; angles: [cos ..., sin ...], `pairs` of each
  void (*rope)(const float* x, const float* angles, size_t pairs, bool interleaved, float* out, size_t heads,
               size_t head_dim);
};

// Some columns of a short convolution.
struct Taps {
  Source weights;  // [count][width]
  size_t count;
  const float* bias;  // or null
  bool silu;
};

// What the delta rule needs of one token and value head, beside q, k and v.
struct DeltaFactors {
  float decay;
  float strength;  // of the update
  float q_scale;
  float k_scale;
};

// Columns of one head's state, which are independent of its others, and the tokens that pass them.
struct DeltaStrip {
  Source from;  // [key_dim][width]; null at a sequence's start
  Target to;    // as `from`, and may be it
  size_t key_dim;
  size_t width;  // at most RecurrentKernels::strip_width
  size_t tokens;
  const float* q;  // [tokens][stride], as are k and v
  const float* k;
  const float* v;
  size_t stride;
  const DeltaFactors* factors;  // [tokens]
  Target out;
  const float* upcoming;  // key_dim * width consecutive values that a later strip will need
};

struct RecurrentKernels {
  // x: [taps.count - 1 + rows][width]
  void (*convolve)(const Taps& taps, Source x, Target out, size_t rows, size_t width);
  size_t strip_width;
  // scratch: [key_dim][strip_width]
  void (*delta_rule)(const DeltaStrip& strip, float* scratch);
};

// Loops that do one thing as fast as this CPU can, for measuring its limits.
struct ProbeKernels {
  // `bytes` is a multiple of 256.
  void (*read_memory)(const std::byte* memory, size_t bytes);
  // Each returns how many operations it did; a multiply-add is two. bf16_math is null where BF16 weights use
  // f32's.
  size_t (*float_math)(size_t rounds);
  size_t (*int8_math)(size_t rounds);
  size_t (*bf16_math)(size_t rounds);
};

struct KernelTable {
  const char* isa;
  size_t lanes;
  bool has_signed_bytes;  // 8-bit codes are held as int8
  MatrixKernels (*matrix)(DType weights);
  MatrixKernels (*grouped)(const GroupForm& form);
  AttentionKernels (*attention)(DType kv);
  DenseKernels (*dense_attention)(bool may_use_bf16);
  RowKernels rows;
  RecurrentKernels recurrent;
  ProbeKernels probes;
  const KernelTable* without_bf16_dots = nullptr;  // if this one has them
};

// Constant data, so looking at one is safe on any CPU.
extern const KernelTable portable_kernels;
extern const KernelTable avx2_kernels;
extern const KernelTable avxvnni_kernels;
extern const KernelTable avx512_kernels;
extern const KernelTable avx512bf16_kernels;
extern const KernelTable neon_kernels;
extern const KernelTable dotprod_kernels;
extern const KernelTable i8mm_kernels;

}  // namespace triga::cpu
