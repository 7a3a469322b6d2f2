#include "devices/rig.h"

#include <algorithm>
#include <cmath>

#include "devices/cpu/cpu_device.h"
#include "devices/cpu/kernel_choice.h"
#include "devices/reference/reference_device.h"
#include "platform/cpu_features.h"

namespace triga::test {

extern const cpu::KernelTable emulated_avxvnni_kernels;
extern const cpu::KernelTable emulated_avx512_kernels;
extern const cpu::KernelTable emulated_avx512bf16_kernels;

namespace {

std::vector<const cpu::KernelTable*> kernel_tables() {
  std::vector<const cpu::KernelTable*> tables = cpu::runnable_kernels();
#if defined(__x86_64__)
  const CpuFeatures cpu = cpu_features();
  if (cpu.avx2 && !cpu.avx_vnni) tables.push_back(&emulated_avxvnni_kernels);
  if (cpu.avx2 && !cpu.avx512_vnni) tables.push_back(&emulated_avx512_kernels);
  if (cpu.avx2 && !cpu.avx512_bf16) tables.push_back(&emulated_avx512bf16_kernels);
#endif
  return tables;
}

std::unique_ptr<Buffer> poisoned(Device& device, size_t bytes) {
  std::unique_ptr<Buffer> buffer = device.allocate(bytes, "a test");
  std::ranges::fill(buffer->bytes(), std::byte{0xff});
  return buffer;
}

}  // namespace

std::vector<std::string> devices_under_test() {
  std::vector<std::string> names;
  for (const cpu::KernelTable* table : kernel_tables()) names.push_back(std::string("cpu_") + table->isa);
  return names;
}

std::unique_ptr<Device> open_test_device(const std::string& name, size_t threads) {
  for (const cpu::KernelTable* table : kernel_tables()) {
    if (name == std::string("cpu_") + table->isa) return make_cpu_device(*table, threads);
  }
  EXPECT_EQ(name, "reference");
  return make_reference_device();
}

TestBatch& TestBatch::add(size_t rows, size_t cached, std::span<const uint32_t> blocks) {
  sequences.push_back({token_ids.size(), rows, cached, blocks});
  token_ids.resize(token_ids.size() + rows);
  for (size_t i = 0; i < rows; ++i) positions.push_back(static_cast<uint32_t>(cached + i));
  return *this;
}

Rig::Rig(const std::string& device, const Graph& graph, const Options& options)
    : graph_(graph),
      kv_format_(options.kv),
      device_(open_test_device(device, options.threads)),
      program_(device_->compile(graph, graph.body(), {options.fuse})),
      kv_(poisoned(*device_, options.kv_blocks * program_->kv_block_bytes(options.kv))) {}

Floats Rig::run(const TestBatch& batch, std::vector<Floats> inputs) {
  const Batch view{batch.token_ids, batch.positions, batch.sequences, batch.output_rows};
  const Node& last = graph_[graph_.result()];
  Floats result(view.count(last.rows) * last.width, NAN);
  std::vector<float*> boundary(graph_.nodes.size());
  for (size_t i = 0; i < inputs.size(); ++i) boundary[i] = inputs[i].data();
  boundary.back() = result.data();

  // A guard after the workspace shows a write past the size that the program asked for.
  constexpr size_t kGuardBytes = 4096;
  const auto workspace = poisoned(*device_, program_->workspace_bytes(view.tokens()) + kGuardBytes);
  program_->run(view, {*workspace, *kv_, kv_format_, boundary});
  EXPECT_EQ(std::ranges::count(workspace->bytes().last(kGuardBytes), std::byte{0xff}), kGuardBytes);
  return result;
}

::testing::AssertionResult within(const Floats& actual, const Floats& expected,
                                  const std::vector<double>& bounds) {
  if (actual.empty() || actual.size() != expected.size() || actual.size() != bounds.size()) {
    return ::testing::AssertionFailure()
           << "sizes " << actual.size() << ", " << expected.size() << ", " << bounds.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(double{actual[i]} - expected[i]) <= bounds[i]) continue;
    return ::testing::AssertionFailure()
           << "value " << i << " is " << actual[i] << ", not " << expected[i] << " +- " << bounds[i];
  }
  return ::testing::AssertionSuccess();
}

std::vector<double> rounding_bounds(const Floats& magnitudes, double roundings) {
  std::vector<double> bounds;
  for (const float magnitude : magnitudes)
    bounds.push_back(std::abs(magnitude) * roundings * kEpsilon + 1e-30);
  return bounds;
}

}  // namespace triga::test
