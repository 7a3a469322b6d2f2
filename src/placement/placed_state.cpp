#include "placement/placed_state.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "placement/device_failure.h"

namespace triga {

PlacedState::PlacedState(std::vector<StatePart> parts, const Placement& placement, size_t slots,
                         size_t spare_slots)
    : parts_(std::move(parts)),
      copies_(parts_.size()),
      stores_(parts_.size()),
      slots_(slots),
      numbers_(slots + spare_slots) {
  TRIGA_CHECK(parts_.empty() || slots != 0);
  for (const PlacedDevice& placed : placement.devices) devices_.push_back(placed.device);
  std::iota(numbers_.begin(), numbers_.end(), 0);
  sequences_.reserve(slots);
  replaced_.reserve(spare_slots);
}

PlacedState::Copy* PlacedState::find(size_t part, size_t device) {
  const auto found = std::ranges::find(copies_[part], device, &Copy::device);
  return found == copies_[part].end() ? nullptr : &*found;
}

std::span<StateStore* const> PlacedState::stores_on(std::span<const size_t> devices) {
  if (std::ranges::equal(devices, store_devices_)) return stores_;
  for (size_t device = 0; device < devices_.size(); ++device) {
    std::vector<StatePart> lacking;
    for (const StatePart& part : parts_) {
      if (devices[part.part] == device && find(part.part, device) == nullptr) lacking.push_back(part);
    }
    if (lacking.empty()) continue;
    const std::shared_ptr<StateStore> store =
        on_device(device, [&] { return devices_[device]->make_state_store(lacking, numbers_.size()); });
    TRIGA_CHECK(store != nullptr);
    for (const StatePart& part : lacking) {
      std::vector<Copy>& copies = copies_[part.part];
      copies.push_back({device, store, std::vector<bool>(numbers_.size(), copies.empty())});
    }
  }
  for (size_t part = 0; part < parts_.size(); ++part) stores_[part] = find(part, devices[part])->store.get();
  store_devices_.assign(devices.begin(), devices.end());
  return stores_;
}

Batch PlacedState::start(const Batch& batch, bool repeatable) {
  if (parts_.empty()) return batch;
  sequences_.assign(batch.sequences.begin(), batch.sequences.end());
  replaced_.clear();
  is_repeatable_ = true;
  for (BatchSequence& sequence : sequences_) {
    const uint32_t from = sequence.cached != 0 ? sequence.state_from : sequence.state_to;
    size_t to = sequence.state_to;
    TRIGA_CHECK(from < slots_ && to < slots_);
    if (sequence.cached != 0 && from == to) {
      if (const size_t spare = slots_ + replaced_.size(); repeatable && spare < numbers_.size()) {
        replaced_.push_back(from);
        to = spare;
      } else {
        is_repeatable_ = false;
      }
    }
    sequence.state_from = numbers_[from];
    sequence.state_to = numbers_[to];
  }
  Batch renumbered = batch;
  renumbered.sequences = sequences_;
  return renumbered;
}

void PlacedState::prepare(std::span<const size_t> devices) {
  for (size_t part = 0; part < parts_.size(); ++part) {
    if (copies_[part].size() == 1) continue;
    Copy& target = *find(part, devices[part]);
    for (const BatchSequence& sequence : sequences_) {
      if (sequence.cached != 0) catch_up(part, target, sequence.state_from);
      for (Copy& copy : copies_[part]) copy.is_current[sequence.state_to] = &copy == &target;
    }
  }
}

void PlacedState::catch_up(size_t part, Copy& target, uint32_t slot) {
  if (target.is_current[slot]) return;
  const Copy& source =
      *std::ranges::find_if(copies_[part], [&](const Copy& copy) { return copy.is_current[slot]; });
  in_transit_.resize(std::max(in_transit_.size(), parts_[part].floats));
  on_device(source.device, [&] { source.store->read(parts_[part], slot, in_transit_.data()); });
  on_device(target.device, [&] { target.store->write(parts_[part], slot, in_transit_.data()); });
  target.is_current[slot] = true;
}

void PlacedState::finish() {
  for (size_t spare = 0; spare < replaced_.size(); ++spare)
    std::swap(numbers_[replaced_[spare]], numbers_[slots_ + spare]);
  replaced_.clear();
}

}  // namespace triga
