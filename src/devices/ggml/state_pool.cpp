#include "devices/ggml/state_pool.h"

#include <atomic>
#include <limits>
#include <string>

namespace triga::bridge {
namespace {

std::atomic<uint64_t> state_pools_made = 0;

}  // namespace

ggml_tensor* new_state_tensor(ggml_context* context, const StatePart& part, size_t slots) {
  return named(ggml_new_tensor_2d(context, GGML_TYPE_F32, part.floats, slots + 1), "state.",
               std::to_string(part.part));
}

StatePool::StatePool(Accelerator& device, std::span<const StatePart> parts, size_t slots)
    : device_(device),
      serial_(++state_pools_made),
      allocation_(device, ggml_backend_dev_buffer_type(device.handle()), parts.size()) {
  if (slots >= std::numeric_limits<int32_t>::max()) device.fail_to_allocate(fmt::format("{} states", slots));
  for (const StatePart& part : parts) {
    parts_.resize(std::max(parts_.size(), part.part + 1));
    parts_[part.part].tensor = new_state_tensor(allocation_.context(), part, slots);
  }
  allocation_.allocate(GGML_BACKEND_BUFFER_USAGE_ANY, "recurrent state");
  for (const StatePart& part : parts) {
    const size_t bytes = tensor(part)->nb[1];
    in_transit_.assign(part.floats, 0);
    ggml_backend_tensor_set(tensor(part), in_transit_.data(), kZeroStateRow * bytes, bytes);
  }
}

void StatePool::read(const StatePart& part, uint32_t slot, float* state) {
  device_.use([&] {
    const Part& held = parts_.at(part.part);
    const size_t bytes = held.tensor->nb[1];
    in_transit_.resize(part.floats);
    ggml_backend_tensor_get(held.tensor, in_transit_.data(), state_row(slot) * bytes, bytes);
    const auto [rows, columns] = held.shape.value_or(MatrixShape());
    transpose(in_transit_, columns, rows, state);
  });
}

void StatePool::write(const StatePart& part, uint32_t slot, const float* state) {
  device_.use([&] {
    Part& held = parts_.at(part.part);
    if (!held.shape) held.written.insert(slot);
    const size_t bytes = held.tensor->nb[1];
    in_transit_.resize(part.floats);
    const auto [rows, columns] = held.shape.value_or(MatrixShape());
    transpose({state, part.floats}, rows, columns, in_transit_.data());
    ggml_backend_tensor_set(held.tensor, in_transit_.data(), state_row(slot) * bytes, bytes);
  });
}

void StatePool::prepare_for(const Node& node) {
  const StatePart part = *node.state();
  Part& held = parts_.at(part.part);
  if (held.shape) return;
  const auto* rule = std::get_if<op::DeltaRule>(&node.op);
  held.shape = rule != nullptr ? MatrixShape{rule->key_dim, rule->value_dim}
                               : MatrixShape{part.floats / node.width, node.width};
  const size_t bytes = held.tensor->nb[1];
  std::vector<float> state(part.floats);
  for (const uint32_t slot : std::exchange(held.written, {})) {
    ggml_backend_tensor_get(held.tensor, state.data(), state_row(slot) * bytes, bytes);
    write(part, slot, state.data());
  }
}

}  // namespace triga::bridge
