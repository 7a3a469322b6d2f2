// The host's work for each token that a QAIRT bundle of Qwen3-4B's size decodes: `bundle_bench`.
// The NPU is a stand-in that takes no time. Between steps the CPU's caches are emptied, as a real NPU's run
// may leave nothing in them.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/idle_npu.h"
#include "engine/qairt/bundle_memory.h"
#include "engine/sketched_bundle.h"
#include "engine/token_engine.h"

namespace triga {
namespace {

constexpr size_t kTokens = 64;

EngineArgs qwen3_4b() {
  test::BundleSketch sketch{.sizes = {},
                            .layers = {0, 12, 12, 12},
                            .heads = 8,
                            .head_dim = 128,
                            .hidden = 2560,
                            .vocabulary = 151936};
  for (const size_t rows : {1, 128}) {
    for (const size_t context : {512, 1024, 4096}) sketch.sizes.push_back({rows, context});
  }
  qairt::Bundle bundle = test::sketch_bundle(sketch);
  for (qairt::GraphSpec& graph : bundle.shards.back().graphs)
    graph.outputs.back().encoding.quantization = {1.0F / 2048, 32768};
  const EngineArgs args{
      .model = std::make_shared<qairt::BundleModel>(bundle, std::make_unique<test::IdleNpu>(), LLMOptions()),
      .skip_tokenizer_init = true};
  return args.completed();
}

// They stand for every graph's outputs, so that the sampler has a spread of logits.
void fill_with_noise(const Pages& tensors) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(32768, 5000);
  for (uint16_t& value : std::span(reinterpret_cast<uint16_t*>(tensors.data()), tensors.size() / 2))
    value = static_cast<uint16_t>(std::clamp(normal(random), 0.0F, 65535.0F));
}

void empty_caches() {
  static std::vector<size_t> memory(256 * kMiB / sizeof(size_t));
  for (size_t& word : memory) ++word;
}

void measure(const EngineArgs& args, size_t depth, std::string_view how, SamplingParams params) {
  TokenEngine engine(args);
  params.max_tokens = kTokens + 1;
  engine.add_generation(std::vector<TokenId>(depth, 1), params);
  while (engine.step().empty()) {
  }
  std::vector<double> times;
  std::vector<double> runner_times;
  while (engine.unfinished_requests() != 0) {
    empty_caches();
    const Stopwatch watch;
    engine.step();
    times.push_back(1000 * watch.seconds());
    runner_times.push_back(1000 * engine.last_step_profile().model_time);
  }
  const double first = times.front();
  std::ranges::sort(times);
  std::ranges::sort(runner_times);
  fmt::print("{:5}  {:8} {:7.3f} {:7.3f} {:7.3f} {:7.1f}\n", depth, how, times[kTokens / 2],
             runner_times[kTokens / 2], times[kTokens * 9 / 10], first);
}

}  // namespace
}  // namespace triga

int main() try {
  const triga::EngineArgs args = triga::qwen3_4b();
  triga::fill_with_noise(dynamic_cast<triga::qairt::BundleWorkspace&>(*args.workspace).tensors);
  fmt::print("ms for a token. The first after a prompt also lays the cache out again.\n");
  fmt::print("depth  sampling  median  runner     p90   first\n");
  for (const size_t depth : {300, 800, 3900}) {
    triga::measure(args, depth, "greedy", {.temperature = 0});
    triga::measure(args, depth, "top-k, p", {.temperature = 0.8F, .top_k = 40, .top_p = 0.95F});
  }
} catch (const std::exception& failure) {
  fmt::print(stderr, "error: {}\n", failure.what());
  return 1;
}
