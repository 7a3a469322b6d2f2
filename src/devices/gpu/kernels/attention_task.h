// What a block of an attention kernel has to do, and how its result joins those of the other splits.
#pragma once

#include "devices/gpu/kernels/heads.h"

namespace triga::gpu {

inline constexpr float kNoScore = -1e30F;  // finite, so that the difference of two is 0

struct AttentionTask {
  Span span;
  const uint32_t* blocks;  // the sequence's
  int first_query;
  int queries;  // none if the block has nothing to do
  int split;
  int splits;
  int begin;  // of the cached tokens that it reads
  int end;

  // Later runs see more tokens, so they start first. `held_back` is how many of the last are not in the
  // cache.
  TRIGA_DEVICE AttentionTask(const AttentionArgs& args, int run, int held_back = 0)
      : span(span_of(args)),
        blocks(args.blocks + span.blocks_at),
        first_query((blocks_y() - 1 - block_y()) / args.splits * run),
        queries(greatest(0, least(run, span.rows * args.group - first_query))),
        split(block_y() % args.splits),
        begin(first_seen(args, token_of(args, 0))),
        end(seen_to(args, token_of(args, queries - 1)) - held_back) {
    const int share = greatest(args.least_split, pieces_of(end - begin, 16 * args.splits) * 16);
    splits = greatest(1, pieces_of(end - begin, share));
    begin += split * share;
    end = least(end, begin + share);
    if (split >= splits) queries = 0;
  }

  TRIGA_DEVICE static Span span_of(const AttentionArgs& args) {
    Span own = args.spans[block_z()];
    if (args.reads_memory) own.seen_to = args.memory_slots != 0 ? args.memory_slots : own.given_slots;
    return own;
  }

  // The two ends of BatchSequence::seen().
  TRIGA_DEVICE static int first_seen(const AttentionArgs& args, int token) {
    return greatest(args.first_seen, args.window != 0 ? token + 1 - args.window : 0);
  }
  TRIGA_DEVICE int seen_to(const AttentionArgs& args, int token) const {
    return args.reads_memory ? span.seen_to : greatest(token + 1, span.seen_to);
  }
  TRIGA_DEVICE int token_of(const AttentionArgs& args, int query) const {
    return span.cached + (first_query + query) / args.group;
  }
  // Where a query's head starts, among the queries and among the results.
  TRIGA_DEVICE size_t place_of(const AttentionArgs& args, int query) const {
    const int token = (first_query + query) / args.group;
    const size_t kv_head = static_cast<size_t>(span.first_row + token) * args.pool.kv_heads + block_x();
    return ((kv_head - token) * args.group + first_query + query) * args.pool.head_dim;
  }
};

// Four columns of a partial result.
struct Partial {
  Floats sums{};
  float highest = kNoScore;
  float total = 0;

  TRIGA_DEVICE static Partial read(const float* partial, int column, int head_dim) {
    const auto state = load<Vector<float, 2>>(partial + partial_floats(head_dim) - 4);
    return {load<Floats>(partial + column), state[0], state[1]};
  }

  TRIGA_DEVICE void write(float* partial, int column, int head_dim) const {
    store(partial + column, sums);
    if (column == 0) store(partial + partial_floats(head_dim) - 4, Vector<float, 2>{{highest, total}});
  }

  // read(i) gives each of `count` others.
  template <int kAtOnce, class Read>
  TRIGA_DEVICE void absorb(int count, Read read) {
    for (int first = 0; first < count; first += kAtOnce) {
      Partial others[kAtOnce];
      float top = highest;
      TRIGA_UNROLL
      for (int n = 0; n < kAtOnce; ++n) {
        if (first + n < count) others[n] = read(first + n);
      }
      TRIGA_UNROLL
      for (const Partial& other : others) top = fmaxf(top, other.highest);
      const Partial own = *this;
      *this = {{}, top, 0};
      add(own);
      TRIGA_UNROLL
      for (const Partial& other : others) add(other);
    }
  }

 private:
  TRIGA_DEVICE void add(const Partial& other) {
    const float weight = fast_exp2(other.highest - highest);
    total = fmaf(other.total, weight, total);
    TRIGA_UNROLL
    for (int i = 0; i < 4; ++i) sums[i] = fmaf(other.sums[i], weight, sums[i]);
  }
};

TRIGA_DEVICE void write_result(const AttentionArgs& args, size_t place, int column, const Partial& whole) {
  Floats values;
  TRIGA_UNROLL
  for (int i = 0; i < 4; ++i) values[i] = whole.sums[i] * (1 / whole.total);
  if (args.narrow != nullptr)
    return store(args.narrow + place + column,
                 Vector<Pair, 2>{{pair_of(values[0], values[1]), pair_of(values[2], values[3])}});
  if (args.pool.head_dim % 4 == 0) return store(args.result + place + column, values);
  TRIGA_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (column + i < args.pool.head_dim) args.result[place + column + i] = values[i];
  }
}

// own(query, column) gives the block's Partial, and place(query) is place_of(). The split that ends last adds
// them all up, in their order. Heads are at most kDim. flag: a word of shared memory.
template <int kDim, class Place, class Own>
TRIGA_DEVICE void finish_task(const AttentionArgs& args, const AttentionTask& task, uint32_t* flag,
                              Place place, Own own) {
  const int head_dim = args.pool.head_dim;
  const auto each_four = [&](auto visit) {
    TRIGA_NO_UNROLL
    for (uint32_t at = thread_index() * 4; at < static_cast<uint32_t>(task.queries * kDim);
         at += thread_count() * 4) {
      if (static_cast<int>(at % kDim) < head_dim)
        visit(static_cast<int>(at / kDim), static_cast<int>(at % kDim));
    }
  };
  const int run = (block_z() * blocks_y() + block_y() - task.split) * blocks_x() + block_x() * args.splits;
  const auto partial = [&](int split, int query) {
    return args.partials + ((run + split) * kShortRun + query) * partial_floats(head_dim);
  };
  each_four([&](int query, int column) {
    const Partial mine = own(query, column);
    if (task.splits == 1) {
      write_result(args, place(query), column, mine);
    } else {
      mine.write(partial(task.split, query), column, head_dim);
    }
  });
  if (task.splits == 1 || !arrives_last(args.counters + run / args.splits, task.splits, flag)) return;
  each_four([&](int query, int column) {
    Partial whole;
    whole.absorb<16>(task.splits,
                     [&](int split) { return Partial::read(partial(split, query), column, head_dim); });
    write_result(args, place(query), column, whole);
  });
}

}  // namespace triga::gpu
