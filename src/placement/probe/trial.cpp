#include "placement/probe/trial.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/stopwatch.h"

namespace triga {
namespace {

constexpr KvFormat kKvFormat;

// Between -1 and 1, and never near 0: a device may be quicker at zeros, or slower at denormals.
std::vector<float> ordinary_values(size_t count) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = (static_cast<float>(i * 37 % 64) - 31.5F) / 32;
  return values;
}

bool keeps_a_past(const Graph& chain) { return !chain.kv_parts().empty() || !chain.state_parts().empty(); }

}  // namespace

std::unique_ptr<Trial> Trial::make(Device& device, const Graph& chain, size_t nodes, size_t rows) {
  const Segment segment{chain.body().begin, chain.body().begin + nodes};
  for (size_t node = segment.begin; node < segment.end; ++node) {
    if (!device.supports(chain, {node}, {rows, kKvFormat})) return nullptr;
  }
  try {
    std::unique_ptr<Trial> trial(new Trial(device, chain, segment, rows));
    if (trial->program_->refused_node(trial->batch_, trial->memory_)) return nullptr;
    trial->program_->run(trial->batch_, trial->memory_);
    return trial;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kOutOfMemory) return nullptr;
    throw;
  }
}

Trial::Trial(Device& device, const Graph& chain, Segment nodes, size_t rows)
    : nodes_(nodes),
      token_ids_(rows),
      positions_(rows),
      blocks_(ceil_div(kCachedTokens + rows, kKvFormat.block_tokens)),
      sequence_{0, rows, keeps_a_past(chain) ? kCachedTokens : 0, blocks_},
      batch_{token_ids_, positions_, {&sequence_, 1}, {}},
      boundary_(chain.nodes.size()),
      program_(device.compile(chain, nodes, {.step_tokens = std::max(rows, CompileOptions().step_tokens)})),
      workspace_(std::max<size_t>(1, program_->workspace_bytes(rows)), "timing a device") {
  std::iota(positions_.begin(), positions_.end(), uint32_t{kCachedTokens});
  std::iota(blocks_.begin(), blocks_.end(), 0U);
  for (size_t node = 0; node < nodes.end; ++node) {
    if (node >= nodes.begin && node + 1 < nodes.end) continue;
    boundary_[node] = values_.emplace_back(ordinary_values(rows * chain.nodes[node].width)).data();
    copied_bytes_ += values_.back().size() * sizeof(float);
  }
  provide_kv(device, chain);
  provide_state(device, chain);
  memory_ = {.workspace = {workspace_.data(), workspace_.size()},
             .kv = kv_by_part_,
             .boundary = boundary_,
             .state = state_by_part_};
}

void Trial::provide_kv(Device& device, const Graph& chain) {
  std::vector<op::PagedAttention> parts = chain.kv_parts();
  if (parts.empty()) return;
  parts.resize(nodes_.size());
  kv_ = device.make_kv_store(parts, kKvFormat, blocks_.size());
  kv_by_part_.assign(parts.size(), kv_.get());
  const std::vector<float> cached = ordinary_values(kCachedTokens * parts[0].kv_heads * parts[0].head_dim);
  for (const op::PagedAttention& part : parts)
    kv_->write(part, {blocks_, 0, kCachedTokens}, cached.data(), cached.data());
}

void Trial::provide_state(Device& device, const Graph& chain) {
  const std::vector<StatePart> parts = chain.state_parts();
  if (parts.empty()) return;
  state_ = device.make_state_store(parts, 1);
  state_by_part_.assign(parts.size(), state_.get());
  for (const StatePart& part : parts) state_->write(part, 0, ordinary_values(part.floats).data());
}

double Trial::run() {
  const Stopwatch watch;
  const bool refused = program_->refused_node(batch_, memory_).has_value();
  if (refused) fail(ErrorKind::kDevice, "the device refuses a node that it has just run");
  program_->run(batch_, memory_);
  const double seconds = watch.seconds();
  best_seconds_ = std::min(best_seconds_, seconds);
  return seconds;
}

}  // namespace triga
