// The CPU's kernels on one thread, with their data in cache: what arithmetic allows, memory aside.
// TRIGA_CPU_ISA chooses the instruction set. `triga profile` shows the same kernels in a whole model.
#include <array>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "devices/cpu/grouped_panels.h"
#include "devices/cpu/kernel_choice.h"
#include "engine/sampler.h"
#include "platform/pages.h"
#include "support/random_tensor.h"

namespace triga {
namespace {

constexpr size_t kColumns = 1024;

void report(benchmark::State& state, const char* unit, size_t each_iteration) {
  state.counters[unit] = {static_cast<double>(each_iteration), benchmark::Counter::kIsIterationInvariantRate};
}

// One tile of random weights, and a chunk of tokens to multiply it by.
class TileProduct {
 public:
  TileProduct(DType dtype, size_t tokens)
      : lanes_(cpu::choose_kernels().lanes),
        tokens_(tokens),
        stored_(test::random_tensor(random_, dtype, {cpu::kTilePanels * lanes_, kColumns})),
        grouped_(stored_.grouped
                     ? std::optional(cpu::GroupedPanels(stored_.grouped->grouping(), cpu::choose_kernels()))
                     : std::nullopt),
        kernels_(grouped_ ? cpu::choose_kernels().grouped(grouped_->form())
                          : cpu::choose_kernels().matrix(dtype)),
        x_(test::random_floats(random_, tokens * kColumns)),
        panel_stride_((grouped_ ? grouped_->panel_bytes() : kernels_.panel_bytes(kColumns)) + 1024),
        packed_(cpu::kTilePanels * panel_stride_, "weights"),
        chunk_(tokens * kernels_.token_bytes(kColumns), "activations"),
        sums_(tokens * stored_.rows() * sizeof(float), "sums") {
    pack();
    prepare();
  }

  void pack() { grouped_ ? pack_groups() : pack_blocks(); }

  void pack_groups() {
    stored_.grouped->read(0, stored_.rows(), rows_);
    for (size_t panel = 0; panel < cpu::kTilePanels; ++panel)
      grouped_->pack(rows_, panel * lanes_, lanes_, packed_.data() + panel * panel_stride_);
  }

  void pack_blocks() {
    for (size_t panel = 0; panel < cpu::kTilePanels; ++panel) {
      std::array<const std::byte*, cpu::kMaxLanes> rows{};
      for (size_t lane = 0; lane < lanes_; ++lane)
        rows[lane] = &stored_.bytes[(panel * lanes_ + lane) * stored_.row_bytes()];
      kernels_.pack_panel(rows.data(), kColumns, packed_.data() + panel * panel_stride_);
    }
  }

  void prepare() {
    for (size_t column = 0; column < kColumns; column += cpu::kColumnSpan) {
      std::array<const float*, cpu::kChunkTokens> spans{};
      for (size_t t = 0; t < tokens_; ++t) spans[t] = &x_[t * kColumns + column];
      kernels_.prepare(spans.data(), tokens_, kColumns, column, chunk_.data());
    }
  }

  void multiply() {
    kernels_.multiply(
        {packed_.data(), panel_stride_, kColumns, grouped_ ? grouped_->form() : cpu::GroupForm()},
        chunk_.data(), tokens_, reinterpret_cast<float*>(sums_.data()));
  }

  size_t weight_bytes() const { return stored_.bytes.size(); }
  size_t operations() const { return 2 * tokens_ * stored_.rows() * kColumns; }

 private:
  std::mt19937 random_{1};
  size_t lanes_;
  size_t tokens_;
  Tensor stored_;
  std::optional<cpu::GroupedPanels> grouped_;
  GroupedRows rows_;
  cpu::MatrixKernels kernels_;
  std::vector<float> x_;
  size_t panel_stride_;
  Pages packed_;
  Pages chunk_;
  Pages sums_;
};

void multiply(benchmark::State& state, DType dtype) {
  TileProduct product(dtype, state.range(0));
  while (state.KeepRunning()) product.multiply();
  report(state, "ops", product.operations());
  report(state, "bytes", product.weight_bytes());
}

void pack(benchmark::State& state, DType dtype) {
  TileProduct product(dtype, 1);
  while (state.KeepRunning()) product.pack();
  report(state, "bytes", product.weight_bytes());
}

// The last tokens of a sequence, for one KV head that two query heads share.
void attend(benchmark::State& state, DType dtype) {
  constexpr size_t kHeadDim = 128;
  constexpr size_t kHeads = 2;
  constexpr size_t kBlockTokens = 32;
  constexpr size_t kLength = 512;
  const size_t tokens = state.range(0);
  const cpu::AttentionKernels kernels = cpu::choose_kernels().attention(dtype);

  std::array<uint32_t, kLength / kBlockTokens> blocks{};
  std::iota(blocks.begin(), blocks.end(), 0);
  const Pages cache(byte_size(dtype, 2 * kLength * kHeadDim), "the KV cache");
  const cpu::KvHead kv{cache.data(), cache.size() / blocks.size(), kBlockTokens, blocks.data(), kHeadDim,
                       kHeadDim};
  std::mt19937 random(1);
  const std::vector<float> values = test::random_floats(random, kLength * kHeadDim);
  kernels.store(kv, 0, kLength, values.data(), values.data(), kHeadDim);

  std::vector<float> out(tokens * kHeads * kHeadDim);
  std::vector<cpu::SeenSlots> seen(tokens);
  for (size_t t = 0; t < tokens; ++t) seen[t] = {0, kLength - tokens + t + 1};
  const cpu::Queries queries{values.data(), out.data(), kHeads * kHeadDim, kHeads, tokens,
                             seen.data(),   0.01F};
  const Pages scratch(kernels.scratch_bytes(tokens * kHeads, kHeadDim), "scratch");
  while (state.KeepRunning()) kernels.attend(kv, queries, scratch.data());
  report(state, "ops", 4 * kHeads * kHeadDim * tokens * (kLength - tokens / 2));
  report(state, "bytes", cache.size());
}

// One strip of a head's state, of 128 keys.
void delta_rule(benchmark::State& state) {
  constexpr size_t kKeyDim = 128;
  const size_t tokens = state.range(0);
  const cpu::RecurrentKernels& kernels = cpu::choose_kernels().recurrent;
  const size_t width = kernels.strip_width;
  std::mt19937 random(1);
  const std::vector<float> x = test::random_floats(random, tokens * kKeyDim);
  const std::vector<cpu::DeltaFactors> factors(tokens, {0.9F, 0.5F, 0.08F, 0.08F});
  std::vector<float> out(tokens * width);
  const Pages memory(2 * kKeyDim * width * sizeof(float), "the state");
  auto* const slot = reinterpret_cast<float*>(memory.data());
  const cpu::DeltaStrip strip{
      {slot, width},  {slot, width},       kKeyDim, width, tokens, x.data(), x.data(), x.data(), kKeyDim,
      factors.data(), {out.data(), width}, slot};
  while (state.KeepRunning()) kernels.delta_rule(strip, slot + kKeyDim * width);
  report(state, "ops", 7 * tokens * kKeyDim * width);
}

void sample(benchmark::State& state, const SamplingRules& rules) {
  std::mt19937 random(1);
  const std::vector<float> logits = test::random_floats(random, 151'936, 4);
  Sampler sampler(logits.size());
  RandomStream stream(1);
  while (state.KeepRunning()) benchmark::DoNotOptimize(sampler.sample(logits, rules, {}, 0, stream));
}

void register_all() {
  const auto label = [](const char* kernel, DType dtype) {
    return kernel + ("/" + std::string(name(dtype)));
  };
  std::vector<DType> formats(kAllDTypes.begin(), kAllDTypes.end());
  formats.insert(formats.end(), kGroupedDTypes.begin(), kGroupedDTypes.end());
  for (const DType dtype : formats) {
    benchmark::RegisterBenchmark(label("multiply", dtype).c_str(), multiply, dtype)
        ->Arg(1)
        ->Arg(4)
        ->Arg(16)
        ->Arg(cpu::kChunkTokens);
    benchmark::RegisterBenchmark(label("pack", dtype).c_str(), pack, dtype);
  }
  for (const DType dtype : {DType::kF16, DType::kF32, DType::kQ8_0})
    benchmark::RegisterBenchmark(label("attend", dtype).c_str(), attend, dtype)->Arg(1)->Arg(24);
  benchmark::RegisterBenchmark("delta_rule", delta_rule)->Arg(1)->Arg(64);
  benchmark::RegisterBenchmark("sample/greedy", sample, SamplingRules{.temperature = 0});
  benchmark::RegisterBenchmark("sample/temperature", sample, SamplingRules{});
  benchmark::RegisterBenchmark("sample/top_k", sample, SamplingRules{.top_k = 40});
  benchmark::RegisterBenchmark("sample/top_p", sample, SamplingRules{.top_p = 0.9F});
  benchmark::RegisterBenchmark("sample/min_p", sample, SamplingRules{.min_p = 0.1F});
}

}  // namespace
}  // namespace triga

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("isa", triga::cpu::choose_kernels().isa);
  triga::register_all();
  benchmark::RunSpecifiedBenchmarks();
}
