#include "devices/ggml/ggml_device.h"

#include <numeric>

#include "base/arithmetic.h"
#include "devices/ggml/segment_program.h"

namespace triga::bridge {
namespace {

class GgmlDevice final : public Device {
 public:
  explicit GgmlDevice(Accelerator& device) : device_(device), stream_(device), weights_(device) {}

  const DeviceInfo& info() const override { return device_.info(); }

  bool supports(const Graph& graph, Value node, const NodeUse& use) const override {
    return device_.ask([&] { return accepts(graph, node, use); });
  }

  Arithmetic arithmetic(const Node& node, const NodeUse& use) const override {
    return device_.facts().arithmetic(node, use);
  }

  std::optional<std::string> advice(DType weights) const override {
    return device_.facts().advice_on(weights);
  }

  size_t free_memory() const override { return device_.free_memory(); }

  size_t weight_bytes(const Weight& weight) const override {
    return device_.ask([&] { return weights_.bytes(weight); });
  }

  std::unique_ptr<KvStore> make_kv_store(std::span<const op::PagedAttention> parts, KvFormat format,
                                         size_t blocks) override {
    return device_.use([&] { return std::make_unique<KvPool>(device_, parts, format, blocks); });
  }

  std::unique_ptr<StateStore> make_state_store(std::span<const StatePart> parts, size_t slots) override {
    return device_.use([&] { return std::make_unique<StatePool>(device_, parts, slots); });
  }

  std::unique_ptr<Program> compile(const Graph& graph, Segment segment,
                                   const CompileOptions& options) override {
    return device_.use([&] {
      // A new weight may get a freed one's address.
      if (weights_.forget_freed() && device_.facts().caches_by_address) stream_.restart();
      return std::make_unique<SegmentProgram>(device_, stream_, graph, segment, weights_.hold(graph, segment),
                                              options);
    });
  }

 private:
  // As the first step of one sequence.
  bool accepts(const Graph& graph, Value node, const NodeUse& use) const {
    TensorArena arena;
    const std::optional<NodeConstants> constants = weights_.stand_ins(arena, graph, node);
    if (!constants) return false;

    const size_t rows = std::max<size_t>(use.rows, 1);
    StepShape shape{.tokens = rows, .outputs = rows, .runs = {{.sequences = 1, .rows = rows}}};
    NodeStores stores;
    if (const auto* attention = std::get_if<op::PagedAttention>(&graph[node].op)) {
      const KvFormat format = use.kv_format;
      if (!heads_are_whole_blocks(*attention, format.dtype)) return false;
      const size_t memory = attention->reads_memory && attention->memory_slots == 0 ? format.block_tokens
                                                                                    : attention->memory_slots;
      std::vector<uint32_t> blocks(ceil_div(memory + rows, format.block_tokens));
      std::iota(blocks.begin(), blocks.end(), 0);
      const BatchSequence sequence{.rows = rows, .cached = memory, .blocks = blocks, .given_slots = memory};
      shape.layouts.push_back({AttentionKind::of(*attention, format.block_tokens)});
      shape.layouts[0].arrange({.sequences = {&sequence, 1}});
      stores.kv = new_kv_tensors(arena.get(), *attention, format.dtype, blocks.size() * format.block_tokens);
    }
    if (const std::optional<StatePart> part = graph[node].state())
      stores.state = new_state_tensor(arena.get(), *part, 1);
    return Lowering(device_, graph, shape, arena).add(node, *constants, stores);
  }

  Accelerator& device_;
  Stream stream_;
  mutable WeightStore weights_;  // it remembers which weights it has scanned
};

}  // namespace

std::unique_ptr<Device> open_device(Accelerator& accelerator) {
  return accelerator.use([&] { return std::make_unique<GgmlDevice>(accelerator); });
}

}  // namespace triga::bridge
