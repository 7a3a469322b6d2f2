// Attention, and the norms, RoPE and cache write before it. Dense attention is paged attention on a pool in
// scratch memory, with a slot for each row.
#pragma once

#include "base/dtype.h"
#include "devices/gpu/kernels/source.h"

namespace triga::gpu {

inline constexpr int kMostHeadDim = 256;

// Consecutive rows of a step, of one sequence.
struct alignas(16) Span {
  int first_row;
  int rows;
  int cached;
  uint32_t blocks_at;  // where the sequence's are, among the step's blocks
  int seen_to = 0;     // its rows see the tokens before this one, even those after themselves
  int given_slots = 0;
};

// One part of the cache: [keys, values][KV heads][slots] of rows. A row is a head, zero-padded to a multiple
// of 8; in Q8_0, all its codes and then its scales.
struct KvPool {
  char* data;
  DType dtype;
  int head_dim;
  int kv_heads;
  int row_bytes;
  int block_tokens;
  size_t slots;

  constexpr char* head(int is_value, int index) const {
    return data + static_cast<size_t>(is_value * kv_heads + index) * slots * row_bytes;
  }
};

// Heads of queries, keys or values, and what is done to each first.
struct HeadInput {
  Source source;
  const float* norm_scale = nullptr;  // or null
  float epsilon = 0;
  const float* angles = nullptr;  // [rows, 2 * pairs]
  int pairs = 0;
  bool interleaved = false;
};

// A team finishes a head and stores it. The grid is [rows, runs of heads].
struct HeadArgs {
  static constexpr int kTeams = 8;
  static constexpr int kSharedBytes = kTeams * kMostHeadDim * sizeof(float);

  HeadInput inputs[3];
  int heads;  // of queries
  KvPool pool;
  const Span* rows;  // each as a span of its own; null if a row's number is its slot
  const uint32_t* blocks;
  void* queries;  // [rows, heads, head_dim]
  bool narrow_queries;
};

inline LaunchShape head_shape(const HeadArgs& args, size_t rows) {
  const size_t runs = (args.heads + 2 * args.pool.kv_heads + HeadArgs::kTeams - 1) / HeadArgs::kTeams;
  return {{rows, runs}, size_t{HeadArgs::kTeams} * kLanes, HeadArgs::kSharedBytes};
}

// Gives cached tokens back as floats. The grid is [tokens, KV heads, keys and values].
struct KvReadArgs {
  KvPool pool;
  const Span* rows;
  const uint32_t* blocks;
  float* to[2];
};

// A span's queries for one KV head are numbered by token, then by head, and a block takes a run of them.
// The grid is [KV heads, runs of queries * splits, spans].
struct AttentionArgs {
  KvPool pool;
  const Span* spans;
  const uint32_t* blocks;
  int group;  // query heads for a KV head
  int window;
  int first_seen;     // no row sees an earlier token
  bool reads_memory;  // every row sees up to the memory's end, and no further
  int memory_slots;   // if 0, the memory is a span's given slots
  float scale;        // for powers of two

  const void* queries;  // as HeadArgs left them; null if the kernel is to do that work too, from `inputs`
  HeadInput inputs[3];

  int splits;  // of the context, at most
  int least_split;
  float* partials;     // for each block, kShortRun partials
  uint32_t* counters;  // for each block of a first split

  float* result;     // [rows, heads * head_dim]
  uint16_t* narrow;  // if set, it takes the result in F16 instead
};

// Queries in a run of the kernels that can split the context.
inline constexpr int kShortRun = 8;

// A partial result is a query's weighted sums, its highest score and its total weight.
constexpr int partial_floats(int head_dim) { return (head_dim + 7) / 8 * 8 + 4; }

// The tensor cores' kernels need an F16 cache, and heads that are a multiple of 8. They are built for these.
constexpr int built_head_dim(int head_dim) { return head_dim <= 64 ? 64 : head_dim <= 128 ? 128 : 256; }

// For spans of one row.
struct DecodeTiling {
  static constexpr int kMostTeams = 6;
  static constexpr int kKeys = 16;  // that a team takes at a time
  static constexpr int kStages = 2;

  int head_dim;

  constexpr int stage_bytes() const { return kKeys * built_head_dim(head_dim) * 4; }
  constexpr int heads_bytes() const { return (kShortRun + 2) * built_head_dim(head_dim) * 4 + 128; }
  constexpr int shared_bytes(int teams) const { return heads_bytes() + teams * kStages * stage_bytes(); }
};

struct PrefillTiling {
  static constexpr int kTeams = 4;

  int head_dim;

  constexpr int queries() const { return head_dim <= 128 ? 128 : 64; }
  constexpr int keys() const {
    return head_dim <= 64 ? 64 : head_dim <= 128 ? 48 : 32;
  }  // as registers allow
  constexpr int shared_bytes() const { return (queries() + 2 * keys()) * built_head_dim(head_dim) * 2; }
};

// For any cache and head, in F32.
struct PlainTiling {
  static constexpr int kThreads = 128;  // and keys at a time

  int head_dim;

  constexpr int pieces() const { return (head_dim + 7) / 8; }
  constexpr int key_lanes() const { return kThreads / pieces() < 8 ? kThreads / pieces() : 8; }
  // Where the parts of shared memory start, in floats. The queries are first.
  constexpr int weights_at() const { return kShortRun * pieces() * 8; }
  constexpr int slots_at() const { return weights_at() + kThreads * kShortRun; }
  constexpr int states_at() const { return slots_at() + kThreads; }
  constexpr int partials_at() const { return states_at() + 4 * kShortRun; }
  constexpr int shared_bytes() const { return (partials_at() + kShortRun * partial_floats(head_dim)) * 4; }
};

Kernel<HeadArgs> head_kernel(int head_dim);
Kernel<KvReadArgs> kv_read_kernel();
Kernel<AttentionArgs> decode_attention_kernel(int head_dim);
Kernel<AttentionArgs> prefill_attention_kernel(int head_dim);
Kernel<AttentionArgs> plain_attention_kernel();

}  // namespace triga::gpu
