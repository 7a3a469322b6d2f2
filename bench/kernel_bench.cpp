// The CPU's kernels on one thread, with their data in cache: what arithmetic allows, memory aside.
// `encoder` runs a whole layer, whose data is not, and gives each step's milliseconds.
// TRIGA_CPU_ISA chooses the instruction set. `triga profile` shows the same kernels in a whole model.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "base/stopwatch.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/grouped_panels.h"
#include "devices/cpu/kernel_choice.h"
#include "engine/sampler.h"
#include "graph/builder.h"
#include "graph/work.h"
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

struct LayerShape {
  const char* name;
  size_t rows;
  size_t hidden;
  size_t heads;
  size_t inner;
  bool exact_gelu;
};

Graph encoder_layer_graph(const LayerShape& shape, DType dtype) {
  std::mt19937 random(1);
  Builder g;
  const size_t hidden = shape.hidden;
  const auto linear = [&](std::string_view name, Value x, size_t rows, size_t columns) {
    const float deviation = 1 / std::sqrt(static_cast<float>(columns));
    return g.linear(name, x,
                    {{test::random_tensor(random, dtype, {rows, columns}, deviation)},
                     test::random_floats(random, rows)});
  };
  const op::LayerNorm norm{std::vector<float>(hidden, 1), std::vector<float>(hidden), 1e-6F};
  Value x = g.input("x", hidden);
  const Value normed = g.layer_norm("norm", x, norm);
  const Value q = linear("qkv", normed, hidden, hidden);
  const Value k = linear("k", normed, hidden, hidden);
  const Value v = linear("v", normed, hidden, hidden);
  const Value mixed = g.dense_attention("attend", q, k, v, {shape.heads, hidden / shape.heads, 0.125F});
  x = g.add("attention_add", x, linear("out", mixed, hidden, hidden));
  const Value up = linear("up", g.layer_norm("mlp_norm", x, norm), shape.inner, hidden);
  const Value active = shape.exact_gelu ? g.gelu("act", up) : g.gelu_tanh("act", up);
  x = g.add("mlp_add", x, linear("down", active, hidden, shape.inner));
  return std::move(g).finish(x);
}

// Keeps each step's shortest time, which other work on the machine disturbs least.
struct FastestSteps final : RunObserver {
  void batch_started(const Graph&, const Batch&, KvFormat) override { watch.lap(); }
  void step_finished(const DeviceInfo&, Segment nodes, const CallReport*) override {
    const double seconds = watch.lap();
    double& least = by_first_node.try_emplace(nodes.begin, seconds).first->second;
    least = std::min(least, seconds);
  }

  Stopwatch watch;
  std::map<size_t, double> by_first_node;
};

void encoder(benchmark::State& state, const LayerShape& shape, DType dtype) {
  const Graph graph = encoder_layer_graph(shape, dtype);
  const std::unique_ptr<Device> device = make_cpu_device(cpu::choose_kernels(), state.range(0));
  const std::unique_ptr<Program> program = device->compile(graph, graph.body(), {});
  const std::vector<TokenId> ids(shape.rows);
  const BatchSequence sequence{.rows = shape.rows};
  const Batch batch{.token_ids = ids, .sequences = {&sequence, 1}};

  std::mt19937 random(1);
  std::vector<float> x = test::random_floats(random, shape.rows * shape.hidden);
  std::vector<float> y(x.size());
  std::vector<float*> boundary(graph.nodes.size());
  boundary.front() = x.data();
  boundary.back() = y.data();
  const Pages workspace(program->workspace_bytes(shape.rows), "the workspace");
  FastestSteps steps;
  while (state.KeepRunning()) {
    steps.batch_started(graph, batch, {});
    program->run(batch, {{workspace.data(), workspace.size()}, {}, boundary, &steps});
  }

  Work work;
  for (const Node& node : graph.nodes) work += work_of(node, batch, DType::kF32);
  report(state, "ops", work.f32_operations + work.bf16_operations + work.int8_operations);
  for (const auto& [node, seconds] : steps.by_first_node)
    state.counters[graph.nodes[node].name] = 1000 * seconds;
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
  for (const LayerShape& shape : {LayerShape{"encoder/smolvlm", 1024, 768, 12, 3072, false},
                                  {"encoder/whisper_tiny", 1500, 384, 6, 1536, true},
                                  {"encoder/whisper_base", 1500, 512, 8, 2048, true},
                                  {"encoder/gemma3", 4096, 1152, 16, 4304, false}}) {
    for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
      benchmark::RegisterBenchmark(label(shape.name, dtype).c_str(), encoder, shape, dtype)
          ->ArgName("threads")
          ->Arg(1)
          ->Arg(2)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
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
