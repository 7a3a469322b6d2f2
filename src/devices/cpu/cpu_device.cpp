#include "devices/cpu/cpu_device.h"

#include <algorithm>
#include <map>
#include <vector>

#include <fmt/core.h>

#include "devices/cpu/fusion.h"
#include "devices/cpu/kv_store.h"
#include "devices/cpu/measure_limits.h"
#include "devices/cpu/step.h"
#include "platform/cpu_features.h"
#include "platform/resources.h"

namespace triga {
namespace cpu {
namespace {

std::unique_ptr<Step> make_step(const StepSource& source, Segment nodes) {
  const Op& first = source.graph.nodes[nodes.begin].op;
  if (std::holds_alternative<op::Linear>(first)) return make_linear_step(source, nodes);
  if (std::holds_alternative<op::PagedAttention>(first)) return make_attention_step(source, {nodes.begin});
  if (std::holds_alternative<op::DenseAttention>(first))
    return make_dense_attention_step(source, {nodes.begin});
  if (std::holds_alternative<op::ShortConv>(first)) return make_conv_step(source, {nodes.begin});
  if (std::holds_alternative<op::DeltaRule>(first)) return make_delta_rule_step(source, {nodes.begin});
  if (std::holds_alternative<op::MixExperts>(first)) return make_experts_step(source, {nodes.begin});
  return make_row_step(source, {nodes.begin});
}

// The workspace holds the planned values, then the scratch that the steps take turns to use.
class CpuProgram final : public Program {
 public:
  CpuProgram(const DeviceInfo& device, const Graph& graph, Segment segment, const CompileOptions& options,
             const KernelTable& kernels, ThreadPool& pool, PackedWeights::Shelf& shelf)
      : device_(device),
        graph_(graph),
        weights_(graph, segment, kernels, pool, shelf),
        step_nodes_(fuse(graph, segment, options.fuse)) {
    plan_ = plan_memory(graph, step_nodes_);
    for (const Segment nodes : step_nodes_)
      steps_.push_back(make_step({graph, weights_, kernels, pool}, nodes));
  }

  size_t workspace_bytes(size_t tokens) const override {
    size_t scratch = 0;
    for (const auto& step : steps_) scratch = std::max(scratch, step->scratch_bytes(tokens));
    return HostValues::bytes(plan_, tokens) + scratch;
  }

  void run(const Batch& batch, const StepMemory& memory) override {
    const HostValues values(graph_, plan_, batch, memory);
    const StepContext context{batch, values,
                              memory.workspace.data() + HostValues::bytes(plan_, batch.tokens())};
    for (size_t i = 0; i < steps_.size(); ++i) {
      steps_[i]->run(context);
      if (memory.observer != nullptr) memory.observer->step_finished(device_, step_nodes_[i], nullptr);
    }
  }

 private:
  const DeviceInfo& device_;
  const Graph& graph_;
  PackedWeights weights_;
  std::vector<Segment> step_nodes_;  // for each of steps_
  MemoryPlan plan_;
  std::vector<std::unique_ptr<Step>> steps_;
};

class CpuDevice final : public HostDevice {
 public:
  CpuDevice(const KernelTable& kernels, size_t threads, std::span<const size_t> pinned_cpus)
      : HostDevice({"CPU", "cpu",
                    fmt::format("{}, {} kernels, {} thread{}", cpu_name(), kernels.isa, threads,
                                threads == 1 ? "" : "s"),
                    true, kernels.isa, threads}),
        kernels_(kernels),
        pool_(threads, pinned_cpus) {}

  Arithmetic arithmetic(const Node& node, const NodeUse&) const override {
    if (std::holds_alternative<op::Embed>(node.op)) return {};
    const bool has_bf16 = kernels_.probes.bf16_math != nullptr;
    if (std::holds_alternative<op::DenseAttention>(node.op) && has_bf16) return {.inputs = Precision::kBF16};
    Arithmetic coarsest;
    for (const Weight* weight : node.weights()) {
      if (is_quantized(weight->dtype)) return {.inputs = Precision::kInt8Blocks};
      if (weight->dtype == DType::kBF16 && has_bf16) coarsest.inputs = Precision::kBF16;
    }
    return coarsest;
  }

  size_t kv_block_bytes(const op::PagedAttention& part, KvFormat format) const override {
    return part.kv_heads * kv_head_bytes(part, format);
  }

  std::unique_ptr<KvStore> make_kv_store(std::span<const op::PagedAttention> parts, KvFormat format,
                                         size_t blocks) override {
    return std::make_unique<CpuKvStore>(*this, kernels_, parts, format, blocks);
  }

  std::optional<DeviceLimits> measure_limits() override {
    return cpu::measure_limits(kernels_.probes, pool_);
  }

  std::unique_ptr<Program> compile(const Graph& graph, Segment segment,
                                   const CompileOptions& options) override {
    const bool is_exact = options.exact_activations && kernels_.without_bf16_dots != nullptr;
    const KernelTable& kernels = is_exact ? *kernels_.without_bf16_dots : kernels_;
    return std::make_unique<CpuProgram>(info(), graph, segment, options, kernels, pool_, shelves_[&kernels]);
  }

 private:
  const KernelTable& kernels_;
  ThreadPool pool_;
  std::map<const KernelTable*, PackedWeights::Shelf> shelves_;  // a matrix keeps the kernels that packed it
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Device> make_cpu_device(const cpu::KernelTable& kernels, size_t threads,
                                        std::span<const size_t> pinned_cpus) {
  return std::make_unique<cpu::CpuDevice>(
      kernels, threads != 0 ? threads : default_thread_count(allowed_cpus()), pinned_cpus);
}

}  // namespace triga
