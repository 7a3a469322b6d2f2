#include "devices/rig.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "devices/cpu/cpu_device.h"
#include "devices/cpu/kernel_choice.h"
#include "devices/plugins.h"
#include "devices/reference/reference_device.h"
#include "platform/cpu_features.h"
#include "platform/files.h"
#include "platform/pages.h"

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

std::unique_ptr<KvStore> poisoned_kv(Device& device, const Graph& graph, const Rig::Options& options) {
  const std::vector<op::PagedAttention> parts = graph.kv_parts();
  if (parts.empty()) return nullptr;
  std::unique_ptr<KvStore> store = device.make_kv_store(parts, options.kv, options.kv_blocks);
  std::vector<uint32_t> blocks(options.kv_blocks);
  std::iota(blocks.begin(), blocks.end(), 0);
  const size_t slots = blocks.size() * options.kv.block_tokens;
  for (const op::PagedAttention& part : parts) {
    const Floats poison(slots * part.kv_heads * part.head_dim, INFINITY);
    store->write(part, {blocks, 0, slots}, poison.data(), poison.data());
  }
  return store;
}

std::unique_ptr<StateStore> poisoned_state(Device& device, const Graph& graph, size_t slots) {
  const std::vector<StatePart> parts = graph.state_parts();
  if (parts.empty()) return nullptr;
  std::unique_ptr<StateStore> store = device.make_state_store(parts, slots);
  for (const StatePart& part : parts) {
    const Floats poison(part.floats, NAN);
    for (uint32_t slot = 0; slot < slots; ++slot) store->write(part, slot, poison.data());
  }
  return store;
}

bool is_angles(const Graph& graph, Value node) {
  return std::holds_alternative<op::RopeAngles>(graph[node].op);
}

void skip(const std::string& reason) { GTEST_SKIP() << reason; }

}  // namespace

std::vector<std::string> devices_under_test() {
#ifdef TRIGA_HAS_PLUGINS
  if (get_env("TRIGA_TEST_DEVICE")) return {"plugged"};
#endif
  std::vector<std::string> names;
  for (const cpu::KernelTable* table : kernel_tables()) names.push_back(std::string("cpu_") + table->isa);
  return names;
}

std::unique_ptr<Device> open_test_device(const std::string& name, size_t threads) {
#ifdef TRIGA_HAS_PLUGINS
  if (name == "plugged") return open_plugin_device(*get_env("TRIGA_TEST_DEVICE"), std::nullopt);
#endif
  for (const cpu::KernelTable* table : kernel_tables()) {
    if (name == std::string("cpu_") + table->isa) return make_cpu_device(*table, threads);
  }
  EXPECT_EQ(name, "reference");
  return make_reference_device();
}

bool takes(const std::string& device, const Graph& graph, const NodeUse& use) {
  const std::unique_ptr<Device> opened = open_test_device(device, 1);
  for (size_t index = graph.body().begin; index < graph.nodes.size(); ++index) {
    const Value node{index};
    if (opened->supports(graph, node, use) || (is_angles(graph, node) && node != graph.result())) continue;
    const std::string refusal = opened->info().id + " refuses " + graph[node].name + " (" +
                                std::string(graph[node].op_name()) + ") of width " +
                                std::to_string(graph[node].width);
    EXPECT_TRUE(opened->info().is_accelerator()) << refusal;
    skip(refusal);
    return false;
  }
  return true;
}

bool promises_invariance(const std::string& device) {
  const DeviceInfo info = open_test_device(device, 1)->info();
  return info.batch_invariant || info.invariant_on_request;
}

bool runs_our_kernels(const std::string& device) { return promises_invariance(device); }

Arithmetic declared(const std::string& device, const Graph& graph, const NodeUse& use) {
  return open_test_device(device, 1)->arithmetic(graph[graph.result()], use);
}

double unit(Precision precision) {
  switch (precision) {
    case Precision::kF32: return kEpsilon;
    case Precision::kF16: return 0x1p-10;  // a GPU may round towards zero
    case Precision::kBF16: return 0x1p-8;
    case Precision::kInt8Blocks:
    case Precision::kInt8Rows: return 1.0 / 254;
  }
  return 0;
}

TestBatch& TestBatch::add(size_t rows, size_t cached, std::span<const uint32_t> blocks) {
  const auto slot = static_cast<uint32_t>(sequences.size());
  sequences.push_back({token_ids.size(), rows, cached, blocks, {}, slot, slot});
  token_ids.resize(token_ids.size() + rows);
  for (size_t i = 0; i < rows; ++i) positions.push_back(static_cast<uint32_t>(cached + i));
  return *this;
}

TestBatch& TestBatch::with_state(uint32_t from, uint32_t to) {
  sequences.back().state_from = from;
  sequences.back().state_to = to;
  return *this;
}

Rig::Rig(const std::string& device, const Graph& graph, const Options& options)
    : graph_(graph),
      device_(open_test_device(device, options.threads)),
      kv_(poisoned_kv(*device_, graph, options)),
      state_(poisoned_state(*device_, graph, options.state_slots)) {
  const CompileOptions compiling{options.fuse, options.batch_invariant, options.step_tokens,
                                 options.step_outputs, options.exact_activations};
  const auto is_left_out = [&](size_t node) {
    return is_angles(graph, {node}) && !device_->supports(graph, {node}, {});
  };
  for (size_t begin = graph.body().begin; begin < graph.nodes.size();) {
    Leg leg{is_left_out(begin) ? make_reference_device() : nullptr};
    size_t end = begin + 1;
    while (!leg.host && end < graph.nodes.size() && end - begin < options.leg_nodes && !is_left_out(end))
      ++end;
    leg.segment = {std::exchange(begin, end), end};
    leg.program = (leg.host ? leg.host : device_)->compile(graph, leg.segment, compiling);
    legs_.push_back(std::move(leg));
  }
}

Floats Rig::run(const TestBatch& batch, std::vector<Floats> inputs, std::span<Draw> draws) {
  const Batch view = batch.view();
  std::vector<Floats> values = std::move(inputs);
  values.resize(graph_.nodes.size());
  for (const Leg& leg : legs_) {
    for (size_t node = leg.segment.begin; node < leg.segment.end; ++node) {
      if (!graph_.escapes({node}, leg.segment)) continue;
      values[node].assign(view.count(graph_.nodes[node].rows) * graph_.nodes[node].width, NAN);
      values[node].reserve(1);  // so that one with no rows has an address too
    }
  }
  std::vector<float*> boundary(values.size());
  std::ranges::transform(values, boundary.begin(), [](Floats& value) { return value.data(); });
  const std::vector<KvStore*> kv(graph_.kv_parts().size(), kv_.get());
  const std::vector<StateStore*> state(graph_.state_parts().size(), state_.get());

  for (const Leg& leg : legs_) {
    // A guard after the workspace shows a write past the size that the program asked for.
    constexpr size_t kGuardBytes = 4096;
    const Pages pages(leg.program->workspace_bytes(view.tokens()) + kGuardBytes, "a test");
    const std::span workspace(pages.data(), pages.size());
    std::ranges::fill(workspace, std::byte{0xff});
    StepMemory memory{.workspace = workspace, .kv = kv, .boundary = boundary, .state = state};
    if (&leg == &legs_.back()) memory.draws = draws;
    EXPECT_EQ(leg.program->refused_node(view, memory), std::nullopt);
    leg.program->run(view, memory);
    EXPECT_EQ(std::ranges::count(workspace.last(kGuardBytes), std::byte{0xff}), kGuardBytes);
  }
  return values.back();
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

::testing::AssertionResult rows_within(const Floats& actual, const Floats& expected, size_t width,
                                       double share) {
  if (actual.empty() || actual.size() != expected.size())
    return ::testing::AssertionFailure() << "sizes " << actual.size() << ", " << expected.size();
  for (size_t row = 0; row < actual.size() / width; ++row) {
    double errors = 0;
    double squares = 0;
    for (size_t i = row * width; i < (row + 1) * width; ++i) {
      const double error = double{actual[i]} - expected[i];
      errors += error * error;
      squares += double{expected[i]} * expected[i];
    }
    if (std::sqrt(errors) <= share * std::sqrt(squares)) continue;
    return ::testing::AssertionFailure() << "row " << row << " is off by " << std::sqrt(errors / squares)
                                         << " of its norm, and may be by " << share;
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
