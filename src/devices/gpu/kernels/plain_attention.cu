// Flash attention and flash decoding in F32, for any cache and head, and for cards with no tensor cores. For
// each run of keys, a thread scores one key against the block's queries; a team takes a query's softmax; and
// a thread sums one piece of some of the values.
#include "devices/gpu/kernels/attention_task.h"

namespace triga::gpu {
namespace {

class PlainAttention {
 public:
  using Args = AttentionArgs;
  static constexpr const char* kName = "plain_attention";
  static constexpr int kThreads = PlainTiling::kThreads;
  static constexpr int kBlocks = 1;

  TRIGA_DEVICE static void run(const Args& args) {
    const AttentionTask task(args, kShortRun);
    if (task.queries == 0) return;
    await_inputs();
    admit_next_kernel();
    PlainAttention(args, task).attend();
  }

 private:
  using Sums = float[kShortRun][8];

  TRIGA_DEVICE PlainAttention(const Args& args, const AttentionTask& task)
      : args_(args), task_(task), tiling_{args.pool.head_dim} {}

  TRIGA_DEVICE static float* shared(int at) { return reinterpret_cast<float*>(shared_memory()) + at; }
  TRIGA_DEVICE float* weights(int query) const { return shared(tiling_.weights_at() + query * kThreads); }
  TRIGA_DEVICE uint32_t* slots() const { return reinterpret_cast<uint32_t*>(shared(tiling_.slots_at())); }
  TRIGA_DEVICE float* highest() const { return shared(tiling_.states_at()); }
  TRIGA_DEVICE float* totals() const { return highest() + kShortRun; }
  TRIGA_DEVICE float* fadings() const { return totals() + kShortRun; }
  TRIGA_DEVICE float* summed(int query) const {
    return shared(tiling_.partials_at() + query * tiling_.pieces() * 8);
  }

  TRIGA_DEVICE void score(int token) const {
    float scores[kShortRun] = {};
    if (token < task_.end) {
      const uint32_t slot = slots()[thread_index()] = slot_of(args_.pool, task_.blocks, token);
      const char* row = args_.pool.head(0, block_x()) + size_t{slot} * args_.pool.row_bytes;
      TRIGA_UNROLL_BY(4)
      for (int piece = 0; piece < tiling_.pieces(); ++piece) {
        float key[8];
        read_kv_piece(args_.pool, row, piece, key);
        TRIGA_UNROLL
        for (int query = 0; query < kShortRun; ++query) {
          if (query >= task_.queries) break;
          const float* q = shared((query * tiling_.pieces() + piece) * 8);
          const Floats halves[2] = {load<Floats>(q), load<Floats>(q + 4)};
          TRIGA_UNROLL
          for (int i = 0; i < 8; ++i) scores[query] = fmaf(halves[i / 4][i % 4], key[i], scores[query]);
        }
      }
    }
    TRIGA_UNROLL
    for (int query = 0; query < kShortRun; ++query)
      weights(query)[thread_index()] = scores[query] * args_.scale;
  }

  TRIGA_DEVICE void soften(int query, int first) const {
    const int own = task_.token_of(args_, query);
    const int end = least(task_.end, task_.seen_to(args_, own));
    float scores[kThreads / kLanes];
    float top = highest()[query];
    const float earlier = top;
    TRIGA_UNROLL
    for (int i = 0; i < kThreads / kLanes; ++i) {
      const int token = first + i * kLanes + lane_index();
      const bool seen = token < end && token >= AttentionTask::first_seen(args_, own);
      scores[i] = seen ? weights(query)[token - first] : -INFINITY;
      top = fmaxf(top, scores[i]);
    }
    top = reduce_lanes(top, Max());
    float total = 0;
    TRIGA_UNROLL
    for (int i = 0; i < kThreads / kLanes; ++i)
      total += weights(query)[i * kLanes + lane_index()] = fast_exp2(scores[i] - top);
    total = reduce_lanes(total, Sum());
    sync_team();
    if (lane_index() != 0) return;
    fadings()[query] = fast_exp2(earlier - top);
    totals()[query] = fmaf(totals()[query], fadings()[query], total);
    highest()[query] = top;
  }

  TRIGA_DEVICE void add_values(int count, int key_lane, int piece, Sums& sums) const {
    TRIGA_UNROLL
    for (int at = 0; at < kShortRun * 8; ++at) sums[at / 8][at % 8] *= fadings()[at / 8];
    TRIGA_UNROLL_BY(4)
    for (int key = key_lane; key < count; key += tiling_.key_lanes()) {
      float value[8];
      read_kv_piece(args_.pool, args_.pool.head(1, block_x()) + size_t{slots()[key]} * args_.pool.row_bytes,
                    piece, value);
      TRIGA_UNROLL
      for (int query = 0; query < kShortRun; ++query) {
        if (query >= task_.queries) break;
        const float weight = weights(query)[key];
        TRIGA_UNROLL
        for (int i = 0; i < 8; ++i) sums[query][i] = fmaf(weight, value[i], sums[query][i]);
      }
    }
  }

  TRIGA_DEVICE void attend() const {
    const int padded = tiling_.pieces() * 8;
    for (int at = thread_index(); at < task_.queries * padded; at += kThreads) {
      const float* query = static_cast<const float*>(args_.queries) + task_.place_of(args_, at / padded);
      *shared(at) = at % padded < tiling_.head_dim ? query[at % padded] : 0;
    }
    if (thread_index() < 3 * kShortRun) highest()[thread_index()] = thread_index() < kShortRun ? kNoScore : 0;

    const int key_lane = thread_index() / tiling_.pieces();
    const int piece = thread_index() % tiling_.pieces();
    Sums sums = {};
    for (int first = task_.begin; first < task_.end; first += kThreads) {
      sync_block();
      score(first + thread_index());
      sync_block();
      for (int query = team_index(); query < task_.queries; query += team_count()) soften(query, first);
      sync_block();
      if (key_lane < tiling_.key_lanes())
        add_values(least(kThreads, task_.end - first), key_lane, piece, sums);
    }
    for (int turn = 0; turn < tiling_.key_lanes(); ++turn) {
      if (turn == key_lane) {
        TRIGA_UNROLL
        for (int at = 0; at < kShortRun * 8; ++at) {
          float& sum = summed(at / 8)[piece * 8 + at % 8];
          sum = sums[at / 8][at % 8] + (turn == 0 ? 0 : sum);
        }
      }
      sync_block();
    }
    finish_task<kMostHeadDim>(
        args_, task_, reinterpret_cast<uint32_t*>(fadings() + kShortRun),
        [&](int query) { return task_.place_of(args_, query); },
        [&](int query, int column) {
          return Partial{load<Floats>(summed(query) + column), highest()[query], totals()[query]};
        });
  }

  const Args& args_;
  const AttentionTask& task_;
  PlainTiling tiling_;
};

}  // namespace

Kernel<AttentionArgs> plain_attention_kernel() { return kernel_of<PlainAttention>(); }

}  // namespace triga::gpu
