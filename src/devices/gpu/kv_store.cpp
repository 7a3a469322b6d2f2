#include "devices/gpu/kv_store.h"

#include <algorithm>
#include <atomic>
#include <vector>

namespace triga::gpu {
namespace {

std::atomic<uint64_t> stores_made;

size_t row_bytes(const op::PagedAttention& part, DType dtype) {
  return round_up(byte_size(dtype, round_up(part.head_dim, 8)), 8);
}

// Some of a range's tokens, on their way through the context's scratch.
struct Transit {
  size_t offset;  // in floats, among the range's keys or values
  size_t tokens;
  size_t bytes;
  const Span* rows;
  const uint32_t* blocks;
  float* floats[2];  // keys and values
};

template <class Visit>
void each_transit(Context& context, const op::PagedAttention& part, const KvRange& range, Visit visit) {
  constexpr size_t kMostTokens = 256;
  const size_t width = part.kv_heads * part.head_dim;
  for (size_t done = 0; done < range.count; done += kMostTokens) {
    std::vector<Span> rows(std::min(kMostTokens, range.count - done));
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = {as_int(i), 1, as_int(range.first + done + i), 0};
    const size_t bytes = rows.size() * width * sizeof(float);
    BufferPlan plan;
    const size_t at[] = {plan.add(std::span(rows).size_bytes()), plan.add(range.blocks.size_bytes()),
                         plan.add(bytes), plan.add(bytes)};
    context.reserve_scratch(plan.size());
    char* scratch = context.scratch();
    context.queue().upload(scratch + at[0], rows.data(), std::span(rows).size_bytes());
    context.queue().upload(scratch + at[1], range.blocks.data(), range.blocks.size_bytes());
    visit(Transit{done * width,
                  rows.size(),
                  bytes,
                  reinterpret_cast<const Span*>(scratch + at[0]),
                  reinterpret_cast<const uint32_t*>(scratch + at[1]),
                  {reinterpret_cast<float*>(scratch + at[2]), reinterpret_cast<float*>(scratch + at[3])}});
    context.queue().wait();
  }
}

}  // namespace

size_t kv_bytes(const op::PagedAttention& part, KvFormat format, size_t blocks) {
  return checked_mul(blocks, format.block_tokens * 2 * part.kv_heads * row_bytes(part, format.dtype),
                     "the KV cache's size");
}

KvPool pool_at(char* memory, const op::PagedAttention& part, KvFormat format, size_t blocks) {
  return {memory,
          format.dtype,
          as_int(part.head_dim),
          as_int(part.kv_heads),
          as_int(row_bytes(part, format.dtype)),
          as_int(format.block_tokens),
          blocks * format.block_tokens};
}

GpuKvStore::GpuKvStore(Context& context, std::span<const op::PagedAttention> parts, KvFormat format,
                       size_t blocks)
    : context_(context), format_(format), serial_(++stores_made) {
  if (blocks * format.block_tokens > UINT32_MAX)
    fail(ErrorKind::kOutOfMemory, "a KV cache on {} holds at most {} tokens", context.card().id, UINT32_MAX);
  BufferPlan plan;
  std::vector<size_t> offsets;
  for (const op::PagedAttention& part : parts) offsets.push_back(plan.add(kv_bytes(part, format, blocks)));
  memory_ = context.allocate(plan.size());
  for (size_t i = 0; i < parts.size(); ++i)
    pools_[parts[i].part] = pool_at(memory_.get() + offsets[i], parts[i], format, blocks);
}

void GpuKvStore::read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) {
  Queue& queue = context_.queue();
  each_transit(context_, part, range, [&](const Transit& transit) {
    queue.launch(kv_read_kernel(), {{transit.tokens, part.kv_heads, 2}, kLanes, 0, false},
                 {pool(part), transit.rows, transit.blocks, {transit.floats[0], transit.floats[1]}});
    queue.download(keys + transit.offset, transit.floats[0], transit.bytes);
    queue.download(values + transit.offset, transit.floats[1], transit.bytes);
  });
}

void GpuKvStore::write(const op::PagedAttention& part, const KvRange& range, const float* keys,
                       const float* values) {
  Queue& queue = context_.queue();
  each_transit(context_, part, range, [&](const Transit& transit) {
    queue.upload(transit.floats[0], keys + transit.offset, transit.bytes);
    queue.upload(transit.floats[1], values + transit.offset, transit.bytes);
    const int width = as_int(part.kv_heads * part.head_dim);
    const HeadArgs args{{{}, {{transit.floats[0], width}}, {{transit.floats[1], width}}},
                        0,
                        pool(part),
                        transit.rows,
                        transit.blocks};
    LaunchShape shape = head_shape(args, transit.tokens);
    shape.early = false;
    queue.launch(head_kernel(args.pool.head_dim), shape, args);
  });
}

}  // namespace triga::gpu
