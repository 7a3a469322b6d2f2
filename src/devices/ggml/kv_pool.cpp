#include "devices/ggml/kv_pool.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <string>

#include "base/arithmetic.h"
#include "base/float16.h"
#include "base/quantize.h"

namespace triga::bridge {
namespace {

std::atomic<uint64_t> kv_pools_made = 0;

// Calls visit(slots before it in the range, its first slot in the pool, its size) for each stretch of the
// pool.
template <class Visit>
void for_each_stretch(const KvRange& range, size_t block_tokens, Visit visit) {
  const size_t end = range.first + range.count;
  for (size_t token = range.first; token < end;) {
    size_t block = token / block_tokens;
    const size_t slot = range.blocks[block] * block_tokens + token % block_tokens;
    while ((block + 1) * block_tokens < end && range.blocks[block + 1] == range.blocks[block] + 1) ++block;
    const size_t count = std::min(end, (block + 1) * block_tokens) - token;
    visit(token - range.first, slot, count);
    token += count;
  }
}

// What does not fit stays visible as an infinity or NaN.
void encode(DType dtype, std::span<const float> row, std::byte* stored) {
  if (dtype == DType::kF32) {
    std::memcpy(stored, row.data(), row.size_bytes());
  } else if (dtype == DType::kF16) {
    std::ranges::transform(row, reinterpret_cast<uint16_t*>(stored), float_to_f16);
  } else if (!quantize(dtype, row, stored)) {
    std::memset(stored, 0xff, byte_size(dtype, row.size()));
  }
}

}  // namespace

KvTensors new_kv_tensors(ggml_context* context, const op::PagedAttention& part, DType dtype, size_t slots) {
  const auto make = [&](std::string_view name) {
    return named(ggml_new_tensor_2d(context, type_of(dtype), part.kv_heads * part.head_dim, slots), name,
                 std::to_string(part.part));
  };
  return {make("keys."), make("values.")};
}

KvPool::KvPool(Accelerator& device, std::span<const op::PagedAttention> parts, KvFormat format, size_t blocks)
    : device_(device),
      format_(format),
      serial_(++kv_pools_made),
      allocation_(device, ggml_backend_dev_buffer_type(device.handle()), 2 * parts.size()) {
  if (blocks > std::numeric_limits<int32_t>::max() / format.block_tokens)
    device.fail_to_allocate(fmt::format("a KV cache of {} blocks", blocks));
  for (const op::PagedAttention& part : parts) {
    if (!heads_are_whole_blocks(part, format.dtype)) {
      fail(ErrorKind::kUnsupported, "{} cannot hold heads of {} values as {}", device.info().id,
           part.head_dim, name(format.dtype));
    }
    parts_.resize(std::max(parts_.size(), part.part + 1));
    parts_[part.part].tensors =
        new_kv_tensors(allocation_.context(), part, format.dtype, blocks * format.block_tokens);
  }
  // Not cleared: where the device shares the host's memory, blocks that are never used then take none.
  allocation_.allocate(GGML_BACKEND_BUFFER_USAGE_ANY, "KV cache");
  for (const op::PagedAttention& part : parts)
    parts_[part.part].zero_from.assign(blocks, static_cast<uint32_t>(format.block_tokens));
}

void KvPool::read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) {
  const size_t width = part.kv_heads * part.head_dim;
  const auto read_all = [&](const ggml_tensor* pool, float* rows) {
    for_each_stretch(range, format_.block_tokens, [&](size_t before, size_t slot, size_t count) {
      in_transit_.resize(count * pool->nb[1]);
      ggml_backend_tensor_get(pool, in_transit_.data(), slot * pool->nb[1], in_transit_.size());
      dequantize(format_.dtype, in_transit_.data(), {rows + before * width, count * width});
    });
  };
  device_.use([&] {
    read_all(tensors(part).keys, keys);
    read_all(tensors(part).values, values);
  });
}

void KvPool::write(const op::PagedAttention& part, const KvRange& range, const float* keys,
                   const float* values) {
  const size_t width = part.kv_heads * part.head_dim;
  const auto write_all = [&](ggml_tensor* pool, const float* rows) {
    for_each_stretch(range, format_.block_tokens, [&](size_t before, size_t slot, size_t count) {
      in_transit_.resize(count * pool->nb[1]);
      for (size_t row = 0; row < count; ++row)
        encode(format_.dtype, {rows + (before + row) * width, width}, &in_transit_[row * pool->nb[1]]);
      ggml_backend_tensor_set(pool, in_transit_.data(), slot * pool->nb[1], in_transit_.size());
    });
  };
  device_.use([&] {
    note_written(part, range);
    write_all(tensors(part).keys, keys);
    write_all(tensors(part).values, values);
  });
}

void KvPool::note_written(const op::PagedAttention& part, const KvRange& range) {
  if (range.count == 0) return;
  const size_t size = format_.block_tokens;
  const size_t end = range.first + range.count;
  for (size_t block = range.first / size; block * size < end; ++block) {
    uint32_t& zero_from = parts_[part.part].zero_from.at(range.blocks[block]);
    zero_from = std::max(zero_from, static_cast<uint32_t>(std::min(size, end - block * size)));
  }
}

void KvPool::clear_after(const op::PagedAttention& part, const KvRange& range) {
  const size_t last = range.first + range.count - 1;
  const size_t block = range.blocks[last / format_.block_tokens];
  const auto used = static_cast<uint32_t>(last % format_.block_tokens + 1);
  uint32_t& zero_from = parts_[part.part].zero_from.at(block);
  if (zero_from <= used) return;
  for (ggml_tensor* pool : {tensors(part).keys, tensors(part).values}) {
    in_transit_.assign((zero_from - used) * pool->nb[1], std::byte{0});
    ggml_backend_tensor_set(pool, in_transit_.data(), (block * format_.block_tokens + used) * pool->nb[1],
                            in_transit_.size());
  }
  zero_from = used;
}

}  // namespace triga::bridge
