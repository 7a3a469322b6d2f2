#include "placement/placed_kv.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "placement/device_failure.h"

namespace triga {

PlacedKv::PlacedKv(const Graph& graph, const Placement& placement, KvFormat format, const KvSizes& sizes)
    : parts_(graph.kv_parts()),
      format_(format),
      sizes_(sizes),
      copies_(parts_.size()),
      stores_(parts_.size()),
      state_(graph.state_parts(), placement, sizes.slots, sizes.spare_slots) {
  TRIGA_CHECK(format.block_tokens <= UINT16_MAX);
  for (const PlacedDevice& placed : placement.devices) devices_.push_back(placed.device);
}

void PlacedKv::add_store(size_t device, std::span<const op::PagedAttention> parts, size_t blocks) {
  if (parts.empty()) return;
  const std::shared_ptr<KvStore> store =
      on_device(device, [&] { return devices_[device]->make_kv_store(parts, format_, blocks); });
  for (const op::PagedAttention& part : parts) {
    std::vector<Copy>& copies = copies_[part.part];
    if (copies.size() == 1) copies[0].filled.assign(blocks, static_cast<uint16_t>(format_.block_tokens));
    copies.push_back({device, store, std::vector<uint16_t>(copies.empty() ? 0 : blocks)});
  }
}

PlacedKv::Copy* PlacedKv::find(size_t part, size_t device) {
  const auto found = std::ranges::find(copies_[part], device, &Copy::device);
  return found == copies_[part].end() ? nullptr : &*found;
}

std::span<KvStore* const> PlacedKv::stores_on(std::span<const size_t> devices) {
  if (std::ranges::equal(devices, store_devices_)) return stores_;
  for (size_t device = 0; device < devices_.size(); ++device) {
    std::vector<op::PagedAttention> lacking;
    std::vector<op::PagedAttention> windowed;
    for (const op::PagedAttention& part : parts_) {
      if (devices[part.part] != device || find(part.part, device) != nullptr) continue;
      (part.window != 0 && sizes_.window_blocks != 0 ? windowed : lacking).push_back(part);
    }
    add_store(device, lacking, sizes_.blocks);
    add_store(device, windowed, sizes_.window_blocks);
  }
  for (size_t part = 0; part < parts_.size(); ++part) stores_[part] = find(part, devices[part])->store.get();
  store_devices_.assign(devices.begin(), devices.end());
  return stores_;
}

void PlacedKv::prepare(const Batch& batch, std::span<const size_t> devices) {
  for (size_t part = 0; part < parts_.size(); ++part) {
    for (const BatchSequence& sequence : batch.sequences) {
      if (parts_[part].reads_memory && parts_[part].memory_slots == 0)
        TRIGA_CHECK(sequence.given_slots != 0 && sequence.given_slots <= sequence.cached);
    }
    if (copies_[part].size() == 1) continue;
    Copy& target = *find(part, devices[part]);
    for (const BatchSequence& sequence : batch.sequences) {
      const std::span<const uint32_t> blocks = sequence.blocks_for(parts_[part]);
      const SlotRange seen = sequence.seen(parts_[part], sequence.cached);
      catch_up(part, target, blocks, {seen.begin, std::min(seen.end, sequence.cached)});
      for (Copy& copy : copies_[part])
        mark_written(copy, {blocks, sequence.cached, sequence.rows}, &copy == &target);
    }
  }
}

void PlacedKv::catch_up(size_t part, Copy& target, std::span<const uint32_t> blocks, SlotRange wanted) {
  if (target.filled.empty()) return;
  constexpr size_t kMostSlots = 1024;  // in transit at once
  const size_t block_tokens = format_.block_tokens;
  const Copy* source = nullptr;
  KvRange pending{blocks};
  const auto hand_over = [&] {
    if (pending.count == 0) return;
    const size_t floats = pending.count * parts_[part].kv_heads * parts_[part].head_dim;
    in_transit_.resize(std::max(in_transit_.size(), 2 * floats));
    float* keys = in_transit_.data();
    on_device(source->device, [&] { source->store->read(parts_[part], pending, keys, keys + floats); });
    on_device(target.device, [&] { target.store->write(parts_[part], pending, keys, keys + floats); });
    const size_t end = pending.first + std::exchange(pending.count, 0);
    for (size_t index = pending.first / block_tokens; index * block_tokens < end; ++index)
      target.filled[blocks[index]] =
          static_cast<uint16_t>(std::min(block_tokens, end - index * block_tokens));
  };

  // Memory that a part does not read was never written.
  const size_t unwritten = parts_[part].reads_memory ? 0 : parts_[part].memory_slots;
  for (size_t start = wanted.begin - wanted.begin % block_tokens; start < wanted.end; start += block_tokens) {
    const uint32_t block = blocks[start / block_tokens];
    const size_t needed = std::min(block_tokens, wanted.end - start);
    const size_t held = std::max<size_t>(target.filled[block], unwritten - std::min(unwritten, start));
    if (held >= needed) continue;
    const Copy& fullest =
        *std::ranges::max_element(copies_[part], {}, [&](const Copy& copy) { return copy.filled[block]; });
    if (&fullest != source || pending.first + pending.count != start + held || pending.count >= kMostSlots) {
      hand_over();
      source = &fullest;
      pending.first = start + held;
    }
    pending.count += needed - held;
  }
  hand_over();
}

void PlacedKv::mark_written(Copy& copy, const KvRange& range, bool has_them) const {
  if (copy.filled.empty()) return;
  const size_t block_tokens = format_.block_tokens;
  const size_t end = range.first + range.count;
  for (size_t index = range.first / block_tokens; index * block_tokens < end; ++index) {
    const size_t start = index * block_tokens;
    const size_t kept = std::max(start, range.first) - start;
    uint16_t& filled = copy.filled[range.blocks[index]];
    filled = static_cast<uint16_t>(has_them ? std::min(block_tokens, end - start)
                                            : std::min<size_t>(filled, kept));
  }
}

void PlacedKv::write_memory(const KvRange& range, const float* rows,
                            const ByPhase<std::span<const size_t>>& devices) {
  for (const Phase phase : kPhases) stores_on(devices[phase]);
  size_t row_width = 0;
  for (const op::PagedAttention& part : parts_)
    row_width += part.is_given_memory() ? 2 * part.kv_heads * part.head_dim : 0;

  for (const op::PagedAttention& part : parts_) {
    if (!part.is_given_memory()) continue;
    TRIGA_CHECK(part.memory_slots == 0 || range.first + range.count <= part.memory_slots);
    const auto attends = [&](const Copy& copy) {
      return copy.device == devices[kDecode][part.part] || copy.device == devices[kPrefill][part.part];
    };
    for (Copy& copy : copies_[part.part]) {
      if (attends(copy)) catch_up(part.part, copy, range.blocks, {0, range.first});
    }
    const size_t width = part.kv_heads * part.head_dim;
    in_transit_.resize(std::max(in_transit_.size(), 2 * range.count * width));
    float* keys = in_transit_.data();
    float* values = keys + range.count * width;
    for (size_t slot = 0; slot < range.count; ++slot) {
      std::copy_n(rows + slot * row_width, width, keys + slot * width);
      std::copy_n(rows + slot * row_width + width, width, values + slot * width);
    }
    rows += 2 * width;
    for (Copy& copy : copies_[part.part]) {
      if (attends(copy)) on_device(copy.device, [&] { copy.store->write(part, range, keys, values); });
      mark_written(copy, range, attends(copy));
    }
  }
}

}  // namespace triga
