#include "devices/gpu/kernels/heads.h"

namespace triga::gpu {
namespace {

template <int kDim>
struct StoreHeads {
  using Args = HeadArgs;
  static constexpr const char* kName = "heads";
  static constexpr int kThreads = Args::kTeams * kLanes;
  static constexpr int kBlocks = kDim <= 128 ? 4 : 2;

  TRIGA_DEVICE static void run(const Args& args) {
    const KvPool& pool = args.pool;
    int index = block_y() * Args::kTeams + team_index();
    const int kind = index < args.heads ? 0 : index < args.heads + pool.kv_heads ? 1 : 2;
    index -= kind == 0 ? 0 : args.heads + (kind - 1) * pool.kv_heads;
    if (kind == 2 && index >= pool.kv_heads) return;
    const Head<kDim> head(args.inputs[kind], pool.head_dim, block_x(), index);
    auto slot = static_cast<uint32_t>(block_x());
    if (kind != 0 && args.rows != nullptr)
      slot = slot_of(pool, args.blocks + args.rows[block_x()].blocks_at, args.rows[block_x()].cached);
    await_inputs();
    admit_next_kernel();

    float* values = reinterpret_cast<float*>(shared_memory()) + team_index() * kDim;
    head.finish(values);
    sync_team();
    const size_t query = (static_cast<size_t>(block_x()) * args.heads + index) * pool.head_dim;
    if (kind != 0) {
      write_kv_row(pool, pool.head(kind - 1, index) + size_t{slot} * pool.row_bytes, values);
    } else if (args.narrow_queries) {
      write_kv_row(pool, static_cast<char*>(args.queries) + query * 2, values);
    } else {
      for (int at = lane_index(); at < pool.head_dim; at += kLanes)
        static_cast<float*>(args.queries)[query + at] = values[at];
    }
  }
};

struct ReadKv {
  using Args = KvReadArgs;
  static constexpr const char* kName = "kv_read";
  static constexpr int kThreads = kLanes;
  static constexpr int kBlocks = 1;

  TRIGA_DEVICE static void run(const Args& args) {
    const KvPool& pool = args.pool;
    const int column = lane_index() * 8;
    if (column >= pool.head_dim) return;
    const size_t slot = slot_of(pool, args.blocks, args.rows[block_x()].cached);
    float values[8];
    read_kv_piece(pool, pool.head(block_z(), block_y()) + slot * pool.row_bytes, lane_index(), values);
    float* to =
        args.to[block_z()] + (static_cast<size_t>(block_x()) * pool.kv_heads + block_y()) * pool.head_dim;
    TRIGA_UNROLL
    for (int i = 0; i < 8; ++i) {
      if (column + i < pool.head_dim) to[column + i] = values[i];
    }
  }
};

}  // namespace

Kernel<HeadArgs> head_kernel(int head_dim) {
  return head_dim <= 128 ? kernel_of<StoreHeads<128>>() : kernel_of<StoreHeads<kMostHeadDim>>();
}
Kernel<KvReadArgs> kv_read_kernel() { return kernel_of<ReadKv>(); }

}  // namespace triga::gpu
