#include "devices/gpu/gpu_device.h"

#include <algorithm>

#include "devices/gpu/expert_table.h"
#include "devices/gpu/kv_store.h"
#include "devices/gpu/measure_limits.h"
#include "devices/gpu/program.h"
#include "devices/gpu/segment_plan.h"
#include "devices/gpu/state_store.h"
#include "devices/gpu/tuning.h"

namespace triga::gpu {
namespace {

// With these, a grid's sides and the kernels' 32-bit offsets stay in range.
constexpr size_t kMostWidth = 1 << 19;
constexpr size_t kMostKvHeads = 256;
constexpr size_t kMostGroup = 64;

// For what the driver takes later: kernels' code, recordings, and the vendor's library.
constexpr size_t kDriverBytes = 128 * kMiB;

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(const Card& card) : info_(describe(card)), context_(card), weights_(context_) {}

  const DeviceInfo& info() const override { return info_; }

  bool supports(const Graph& graph, Value value, const NodeUse& /*use*/) const override {
    const Node& node = graph[value];
    if (node.width > kMostWidth || std::holds_alternative<op::Input>(node.op)) return false;
    if (const Weight* weight = node.weight()) {
      return form_of(*weight) && std::max(weight->rows(), weight->columns()) <= kMostWidth &&
             (std::holds_alternative<op::Linear>(node.op) || column_order(*weight).empty());
    }
    if (const auto* rope = std::get_if<op::Rope>(&node.op)) return rope->head_dim <= kMostHeadDim;
    if (const auto op = attention_of(node.op)) {
      return op->head_dim <= kMostHeadDim && op->scale > 0 && op->heads <= kMostKvHeads &&
             op->heads <= op->kv_heads * kMostGroup;
    }
    if (const auto* op = std::get_if<op::ShortConv>(&node.op)) return op->taps <= ShortConvArgs::kMostTaps;
    if (const auto* op = std::get_if<op::DeltaRule>(&node.op))
      return op->key_dim <= DeltaRuleArgs::kMostKeyDim;
    if (const auto* op = std::get_if<op::MixExperts>(&node.op))
      return op->experts.size() <= kMostExperts && op->inner() <= kMostWidth && has_forms(*op);
    return true;
  }

  Arithmetic arithmetic(const Node& node, const NodeUse& use) const override {
    if (const Weight* weight = node.weight()) {
      return {std::holds_alternative<op::Linear>(node.op) ? Precision::kF16 : Precision::kF32,
              weight->dtype == DType::kF16 ? Precision::kF32 : Precision::kF16};
    }
    if (const auto* op = std::get_if<op::MixExperts>(&node.op)) {
      const auto& [gate, up, down] = op->experts[0];
      const bool is_f16 = gate.dtype == DType::kF16 && up.dtype == DType::kF16 && down.dtype == DType::kF16;
      return {Precision::kF16, is_f16 ? Precision::kF32 : Precision::kF16};
    }
    if (const auto* op = std::get_if<op::DenseAttention>(&node.op))
      return {dense_kv_dtype(context_.card(), op->head_dim) == DType::kF16 ? Precision::kF16
                                                                           : Precision::kF32};
    const auto* op = std::get_if<op::PagedAttention>(&node.op);
    if (op != nullptr &&
        uses_tensor_cores(context_.card(), {nullptr, use.kv_format.dtype, as_int(op->head_dim)}))
      return {Precision::kF16};
    return {};
  }

  size_t free_memory() const override {
    const size_t free = context_.queue().free_memory();
    return free - std::min(free / 8, kDriverBytes);
  }
  std::optional<size_t> used_memory() const override { return context_.used_memory(); }

  std::optional<size_t> scratch_bytes(const Graph& graph, const CompileOptions& options) const override {
    // The longest runs of nodes that it supports.
    size_t most = 0;
    for (size_t begin = graph.body().begin, end = begin; begin < graph.nodes.size(); begin = end + 1) {
      for (end = begin; end < graph.nodes.size() && supports(graph, {end}, {});) ++end;
      if (end != begin)
        most = std::max(most, SegmentPlan(context_.card(), graph, {begin, end}, options).bytes);
    }
    return most;
  }

  size_t weight_bytes(const Weight& weight) const override {
    return form_of(weight) ? packed_bytes(weight) : weight.bytes();
  }
  size_t kv_block_bytes(const op::PagedAttention& part, KvFormat format) const override {
    return kv_bytes(part, format, 1);
  }

  std::unique_ptr<KvStore> make_kv_store(std::span<const op::PagedAttention> parts, KvFormat format,
                                         size_t blocks) override {
    return std::make_unique<GpuKvStore>(context_, parts, format, blocks);
  }

  std::unique_ptr<StateStore> make_state_store(std::span<const StatePart> parts, size_t slots) override {
    return std::make_unique<GpuStateStore>(context_, parts, slots);
  }

  std::optional<DeviceLimits> measure_limits() override { return gpu::measure_limits(context_); }

  std::unique_ptr<Program> compile(const Graph& graph, Segment segment,
                                   const CompileOptions& options) override {
    return make_program(info_, context_, weights_, graph, segment, options);
  }

 private:
  DeviceInfo info_;
  Context context_;
  WeightStore weights_;
};

}  // namespace

DeviceInfo describe(const Card& card) {
  return {.id = card.id,
          .kind = "gpu",
          .description = card.name,
          .software = card.software,
          .driver = card.driver,
          .library = card.library,
          .invariant_on_request = true,
          .best_step_tokens = card.has_mma ? size_t{2048} : 0};
}

std::unique_ptr<Device> open_device(const Card& card) { return std::make_unique<GpuDevice>(card); }

}  // namespace triga::gpu
