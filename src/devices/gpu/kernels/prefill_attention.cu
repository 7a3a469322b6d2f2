// Flash attention on the tensor cores. A block keeps a run of queries in shared memory and passes over their
// keys. Values arrive while the scores are worked out, and the next keys while the values are summed.
#include "devices/gpu/kernels/attention_task.h"

namespace triga::gpu {
namespace {

// Rows lie kDim apart in shared memory, and are zeros from kUsed on.
template <int kDim, int kUsed = kDim>
struct PrefillAttention {
  using Args = AttentionArgs;
  static constexpr const char* kName = "prefill_attention";
  static constexpr int kTeams = PrefillTiling::kTeams;
  static constexpr int kThreads = kTeams * kLanes;
  static constexpr int kBlocks = 2;

  static constexpr int kQueries = PrefillTiling{kDim}.queries();
  static constexpr int kKeys = kHasAsyncCopy ? PrefillTiling{kDim}.keys() : kDim <= 64 ? 32 : 16;
  static constexpr int kTiles = kQueries / kTeams / 16;  // of 16 queries, in a team
  static constexpr int kPieces = kDim / 8;
  static constexpr int kUsedPieces = kUsed / 8;
  static constexpr int kTeamKeys = kKeys / kTeams;  // that it copies

  using Scores = float[kTiles][kKeys / 8][4];
  using Sums = float[kTiles][kUsedPieces][4];
  using ByQuery = float[kTiles * 2];  // rows g and g + 8 of each tile

  // Rows of shared memory: queries, keys, values. Pieces are swapped so that 8 rows lie in different banks.
  TRIGA_DEVICE static char* piece_at(int row, int piece) {
    return shared_memory() + (row * kPieces + (piece ^ row % 8)) * 16;
  }

  // piece_at(row, even + odd). Constant parts are kept apart, so that few addresses stay in registers.
  TRIGA_DEVICE static char* piece_at(int row, int even, int odd) {
    return piece_at(row, even % 8 + odd) + even / 8 * 128;
  }

  TRIGA_DEVICE static int query_of(int row) {
    return team_index() * kTiles * 16 + row * 8 + lane_index() / 4;
  }

  TRIGA_DEVICE static uint32_t look_up(const Args& args, const AttentionTask& task, int first) {
    const int token = first + team_index() * kTeamKeys + lane_index() % kTeamKeys;
    return slot_of(args.pool, task.blocks, least(token, task.end - 1));  // a repeated key is masked
  }

  TRIGA_DEVICE static void stage(const Args& args, int is_value, uint32_t slots) {
    const int piece = lane_index() % kPieces;
    const char* from = args.pool.head(is_value, block_x()) + piece * 16;
    TRIGA_UNROLL
    for (int first = 0; first < kTeamKeys; first += kLanes / kPieces) {
      const int key = first + lane_index() / kPieces;
      copy_async(piece_at(kQueries + is_value * kKeys + team_index() * kTeamKeys + key, piece),
                 from + size_t{shuffle(slots, key)} * args.pool.row_bytes, piece * 16 < args.pool.row_bytes);
    }
    commit_copies();
  }

  TRIGA_DEVICE static void score(Scores& scores) {
    const int lane = lane_index();
    TRIGA_UNROLL
    for (int piece = 0; piece < kUsedPieces; piece += 2) {
      Pair q[kTiles][4];
      TRIGA_UNROLL
      for (int tile = 0; tile < kTiles; ++tile)
        load_matrices(q[tile], piece_at(team_index() * kTiles * 16 + lane % 16, piece, lane / 16) +
                                   tile * 16 * kDim * 2);
      TRIGA_UNROLL
      for (int run = 0; run < kKeys / 8; run += 2) {
        Pair k[4];
        load_matrices(
            k, piece_at(kQueries + lane / 16 * 8 + lane % 8, piece, lane / 8 % 2) + run * 8 * kDim * 2);
        TRIGA_UNROLL
        for (int i = 0; i < kTiles * 2; ++i) {
          const Pair(&a)[4] = q[i / 2];
          mma(scores[i / 2][run + i % 2], a[0], a[1], a[2], a[3], k[i % 2 * 2], k[i % 2 * 2 + 1]);
        }
      }
    }
  }

  TRIGA_DEVICE static void mask(const Args& args, const AttentionTask& task, int first, Scores& scores) {
    TRIGA_UNROLL
    for (int row = 0; row < kTiles * 2; ++row) {
      const int token = task.token_of(args, least(query_of(row), task.queries - 1));
      const int own = first + lane_index() % 4 * 2;
      const int lowest = AttentionTask::first_seen(args, token) - own;
      const int end = task.seen_to(args, token) - own;
      TRIGA_UNROLL
      for (int at = 0; at < kKeys / 4; ++at) {
        const int key = at / 2 * 8 + at % 2;
        if (key >= end || key < lowest) scores[row / 2][at / 2][row % 2 * 2 + at % 2] = -INFINITY;
      }
    }
  }

  // Turns scores into weights. To save registers, lane t alone keeps the `highest` so far of row t.
  TRIGA_DEVICE static void soften(float scale, Scores& scores, float& highest, ByQuery& totals, Sums& sums) {
    TRIGA_UNROLL
    for (int row = 0; row < kTiles * 2; ++row) {
      const float earlier = shuffle(highest, lane_index() / 4 * 4 + row);
      float top = earlier;
      TRIGA_UNROLL
      for (int at = 0; at < kKeys / 4; ++at) top = fmaxf(top, scores[row / 2][at / 2][row % 2 * 2 + at % 2]);
      top = reduce_lanes<4>(top, Max());
      const float fading = fast_exp2((earlier - top) * scale);
      if (lane_index() % 4 == row) highest = top;
      totals[row] *= fading;
      TRIGA_UNROLL
      for (int at = 0; at < kKeys / 4; ++at) {
        float& value = scores[row / 2][at / 2][row % 2 * 2 + at % 2];
        value = fast_exp2(fmaf(value, scale, -top * scale));
        totals[row] += value;
      }
      TRIGA_UNROLL
      for (int at = 0; at < kUsed / 4; ++at) sums[row / 2][at / 2][row % 2 * 2 + at % 2] *= fading;
    }
  }

  TRIGA_DEVICE static void add_values(const Scores& weights, Sums& sums) {
    const int lane = lane_index();
    TRIGA_UNROLL
    for (int run = 0; run < kKeys / 8; run += 2) {
      Pair p[kTiles][4];
      TRIGA_UNROLL
      for (int i = 0; i < kTiles * 4; ++i) {
        const float(&c)[4] = weights[i / 4][run + i % 4 / 2];
        p[i / 4][i % 4] = pair_of(c[i % 2 * 2], c[i % 2 * 2 + 1]);
      }
      TRIGA_UNROLL
      for (int piece = 0; piece < kUsedPieces; piece += 2) {
        Pair v[4];
        load_matrices_transposed(
            v, piece_at(kQueries + kKeys + lane % 16, piece, lane / 16) + run * 8 * kDim * 2);
        TRIGA_UNROLL
        for (int i = 0; i < kTiles * 2; ++i) {
          const Pair(&a)[4] = p[i / 2];
          mma(sums[i / 2][piece + i % 2], a[0], a[1], a[2], a[3], v[i % 2 * 2], v[i % 2 * 2 + 1]);
        }
      }
    }
  }

  TRIGA_DEVICE static void write(const Args& args, const AttentionTask& task, const ByQuery& totals,
                                 const Sums& sums) {
    TRIGA_UNROLL
    for (int row = 0; row < kTiles * 2; ++row) {
      const float share = 1 / reduce_lanes<4>(totals[row], Sum());
      if (query_of(row) >= task.queries) continue;
      const size_t place = task.place_of(args, query_of(row)) + lane_index() % 4 * 2;
      TRIGA_UNROLL
      for (int piece = 0; piece < kUsedPieces; ++piece) {
        if (piece * 8 >= args.pool.head_dim) break;
        const float* both = &sums[row / 2][piece][row % 2 * 2];
        const Vector<float, 2> values{{both[0] * share, both[1] * share}};
        if (args.narrow != nullptr) {
          store(args.narrow + place + piece * 8, pair_of(values[0], values[1]));
        } else {
          store(args.result + place + piece * 8, values);
        }
      }
    }
  }

  TRIGA_DEVICE static void run(const Args& args) {
    const AttentionTask task(args, kQueries);
    if (task.queries == 0) return;
    uint32_t slots = look_up(args, task, task.begin);
    await_inputs();
    admit_next_kernel();
    for (int at = thread_index(); at < kQueries * kPieces; at += kThreads) {
      const int column = at % kPieces * 8;
      const size_t place = task.place_of(args, least(at / kPieces, task.queries - 1));
      copy_async(piece_at(at / kPieces, at % kPieces),
                 static_cast<const uint16_t*>(args.queries) + place + column, column < args.pool.head_dim);
    }
    stage(args, 0, slots);

    Sums sums = {};
    ByQuery totals = {};
    float highest = kNoScore;
    // No query is too early for the keys that start up to here.
    const int open_to = task.seen_to(args, task.token_of(args, 0)) - kKeys;
    TRIGA_NO_UNROLL
    for (int first = task.begin; first < task.end; first += kKeys) {
      await_copies<0>();
      sync_block();
      stage(args, 1, slots);
      slots = look_up(args, task, first + kKeys);
      Scores scores = {};
      score(scores);
      await_copies<0>();
      sync_block();
      if (first + kKeys < task.end) stage(args, 0, slots);
      if (first < AttentionTask::first_seen(args, task.end - 1) || first > open_to)
        mask(args, task, first, scores);
      soften(args.scale, scores, highest, totals, sums);
      add_values(scores, sums);
    }
    write(args, AttentionTask(args, kQueries), totals, sums);  // read again, to free its registers till now
  }
};

}  // namespace

Kernel<AttentionArgs> prefill_attention_kernel(int head_dim) {
  return head_dim <= 64    ? kernel_of<WithMma<PrefillAttention<64>>>()
         : head_dim <= 80  ? kernel_of<WithMma<PrefillAttention<128, 80>>>()
         : head_dim <= 128 ? kernel_of<WithMma<PrefillAttention<128>>>()
                           : kernel_of<WithMma<PrefillAttention<256>>>();
}

}  // namespace triga::gpu
