// Times a GPU on decoders of Qwen3's shapes, or an image encoder, with random weights made in memory. For
// each case it prints the speed, the shares of the card's measured limits, and the time of each kind of step
// alone.
//
//   gpu_bench [-d DEVICE] [--layers N] SHAPE WEIGHTS CASE...
//
// SHAPE is 0.6b, 8b or siglip. WEIGHTS is a dtype; int4 and int8 are GPTQ's, in groups of 128. A CASE is
// ROWS[xSEQUENCES][@DEPTH], such as 1@128, 1x32@128 or 2048.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <numeric>
#include <random>

#include <fmt/core.h>

#include "base/arithmetic.h"
#include "base/blocks.h"
#include "base/float16.h"
#include "base/grouped.h"
#include "base/spelling.h"
#include "base/stopwatch.h"
#include "devices/plugins.h"
#include "graph/builder.h"

namespace triga {
namespace {

constexpr size_t kVocabulary = 151936;
constexpr size_t kKvHeads = 8;
constexpr size_t kHeadDim = 128;
constexpr KvFormat kKvFormat;

struct Shape {
  size_t layers;
  size_t hidden;
  size_t inner;
  size_t heads;
  bool is_encoder = false;
};

struct Case {
  size_t rows = 1;
  size_t sequences = 1;
  size_t depth = 0;
};

// Matrices of one size share their bytes on the host, and each has a copy of its own on the card.
class RandomWeights {
 public:
  Weight make(DType dtype, size_t rows, size_t columns) {
    if (is_grouped(dtype)) return {grouped(dtype, rows, columns)};
    const size_t block = dtype == DType::kF32 ? 4 : info(dtype).block_bytes;
    const size_t bytes = rows * byte_size(dtype, columns);
    auto& [pool, taken] = pools_[{dtype, bytes}];
    if (pool.bytes.empty()) pool = filled(dtype, bytes / block + kMostCopies, columns);
    Tensor tensor = pool;
    tensor.shape = {rows, columns};
    tensor.bytes = pool.bytes.subspan(taken++ * block, bytes);
    return {tensor};
  }

 private:
  static constexpr size_t kMostCopies = 1024;

  Tensor filled(DType dtype, size_t blocks, size_t columns) {
    const size_t block = info(dtype).block_bytes;
    const float size = 1 / std::sqrt(static_cast<float>(columns));
    std::vector<std::byte> bytes(blocks * block);
    const size_t fresh = std::min<size_t>(blocks, 1'000'003) * block;  // and the rest repeats them
    for (size_t at = 0; at < fresh; at += block) {
      const float value = normal_(random_) * size;
      const auto put = [&](size_t offset, auto bits) {
        std::memcpy(&bytes[at + offset], &bits, sizeof bits);
      };
      if (dtype == DType::kF32) {
        put(0, value);
      } else if (!is_quantized(dtype)) {
        put(0, dtype == DType::kF16 ? float_to_f16(value) : float_to_bf16(value));
      } else {
        std::generate_n(&bytes[at], block, [&] { return static_cast<std::byte>(random_()); });
        visit_block(dtype, [&]<class Block>() {
          const uint16_t scale = float_to_f16(value / (HasLevels<Block> ? 64 : 1 << (Block::kBits - 1)) /
                                              (HasSteps<Block> ? 32 : 1));
          put(offsetof(Block, scale), scale);
          if constexpr (HasMinimum<Block>) put(offsetof(Block, minimum), scale);
        });
      }
    }
    for (size_t at = fresh; at < bytes.size(); at += fresh)
      std::memcpy(&bytes[at], bytes.data(), std::min(fresh, bytes.size() - at));
    return make_tensor("w", dtype, {1, blocks * info(dtype).block_values}, std::move(bytes));
  }

  Tensor grouped(DType dtype, size_t rows, size_t columns) {
    const Grouping grouping{dtype == DType::kInt4 ? size_t{4} : size_t{8}, columns, 128};
    GroupedRows& values = grouped_[{rows, columns}];
    if (values.codes.empty()) {
      values.resize(grouping, rows);
      std::ranges::generate(values.codes, std::ref(random_));
      const float size =
          1 / std::sqrt(static_cast<float>(columns)) / static_cast<float>(grouping.middle_code());
      for (float& scale : values.scales) scale = f16_to_float(float_to_f16(normal_(random_) * size));
      std::ranges::fill(values.zeros, grouping.middle_code());
    }
    return make_grouped_tensor("w", grouping, values);
  }

  std::mt19937 random_{1};
  std::normal_distribution<float> normal_;
  std::map<std::pair<DType, size_t>, std::pair<Tensor, size_t>> pools_;
  std::map<std::pair<size_t, size_t>, GroupedRows> grouped_;
};

// As llama-quantize does, it gives a 4-bit model a head of Q6_K.
Graph decoder(const Shape& shape, DType dtype) {
  RandomWeights weights;
  Builder g;
  const auto linear = [&](std::string_view name, Value x, size_t rows, size_t columns) {
    return g.linear(name, x, {weights.make(dtype, rows, columns)});
  };
  const auto norm = [&](std::string_view name, Value x, size_t size) {
    return g.rms_norm(name, x, {std::vector<float>(size, 1), 1e-6F});
  };
  std::vector<float> frequencies(kHeadDim / 2);
  for (size_t i = 0; i < frequencies.size(); ++i)
    frequencies[i] = std::pow(1e6F, -2 * static_cast<float>(i) / kHeadDim);
  const bool is_wide = !is_quantized(dtype) || dtype == DType::kQ8_0;
  const Weight table = weights.make(is_wide ? dtype : DType::kQ6_K, kVocabulary, shape.hidden);

  Value x = g.embed("embed", {table});
  const Value angles = g.rope_angles("angles", {frequencies});
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    const auto scope = g.scope(fmt::format("layers.{}", layer));
    Value in = norm("attn_norm", x, shape.hidden);
    Value q = linear("q", in, shape.heads * kHeadDim, shape.hidden);
    Value k = linear("k", in, kKvHeads * kHeadDim, shape.hidden);
    const Value v = linear("qkv", in, kKvHeads * kHeadDim, shape.hidden);
    q = g.rope("q_rope", norm("q_norm", q, kHeadDim), angles, {kHeadDim});
    k = g.rope("k_rope", norm("k_norm", k, kHeadDim), angles, {kHeadDim});
    const Value mixed = g.paged_attention("attend", q, k, v, {shape.heads, kKvHeads, kHeadDim, 0, 0.088F});
    x = g.add("o_add", x, linear("o", mixed, shape.hidden, shape.heads * kHeadDim));
    if (layer + 1 == shape.layers) x = g.select_outputs("outputs", x);
    in = norm("mlp_norm", x, shape.hidden);
    const Value gate = linear("gate", in, shape.inner, shape.hidden);
    const Value up = linear("up", in, shape.inner, shape.hidden);
    x = g.add("down_add", x, linear("down", g.swiglu("gate_up", gate, up), shape.hidden, shape.inner));
  }
  const Value logits = g.linear("head", norm("norm", x, shape.hidden), {table});
  return std::move(g).finish(logits);
}

// SigLIP's layers, on rows from a table. Its result is the wanted rows alone. As at load, a matrix whose rows
// are not whole blocks is left in F16.
Graph encoder(const Shape& shape, DType dtype) {
  RandomWeights weights;
  Builder g;
  const auto linear = [&](std::string_view name, Value x, size_t rows, size_t columns) {
    const size_t block = is_grouped(dtype) ? 128 : info(dtype).block_values;
    return g.linear(
        name, x,
        {weights.make(columns % block == 0 ? dtype : DType::kF16, rows, columns), std::vector<float>(rows)});
  };
  const auto norm = [&](std::string_view name, Value x) {
    return g.layer_norm(name, x,
                        {std::vector<float>(shape.hidden, 1), std::vector<float>(shape.hidden), 1e-6F});
  };
  const size_t head_dim = shape.hidden / shape.heads;
  Value x = g.embed("embed", {weights.make(DType::kF16, 4096, shape.hidden)});
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    const auto scope = g.scope(fmt::format("layers.{}", layer));
    const Value in = norm("attn_norm", x);
    const Value q = linear("q", in, shape.hidden, shape.hidden);
    const Value k = linear("k", in, shape.hidden, shape.hidden);
    const Value v = linear("qkv", in, shape.hidden, shape.hidden);
    const Value mixed = g.dense_attention(
        "attend", q, k, v, {shape.heads, head_dim, 1 / std::sqrt(static_cast<float>(head_dim))});
    x = g.add("o_add", x, linear("o", mixed, shape.hidden, shape.hidden));
    const Value inner = g.gelu_tanh("up_act", linear("up", norm("mlp_norm", x), shape.inner, shape.hidden));
    x = g.add("down_add", x, linear("down", inner, shape.hidden, shape.inner));
  }
  const Value result = g.select_outputs("outputs", norm("norm", x));
  return std::move(g).finish(result);
}

// By the last word of each step's last node.
class StepTimes final : public RunObserver {
 public:
  explicit StepTimes(const Graph& graph) : graph_(graph) {}

  void batch_started(const Graph& /*graph*/, const Batch& /*batch*/, KvFormat /*format*/) override {}
  void step_finished(const DeviceInfo& /*device*/, Segment nodes, const CallReport* call) override {
    const std::string& name = graph_.nodes[nodes.end - 1].name;
    if (call != nullptr && call->compute) times_[name.substr(name.rfind('.') + 1)].push_back(*call->compute);
  }

  void print() {
    for (auto& [name, times] : times_) {
      std::ranges::sort(times);
      fmt::print(" {} {:.1f}", name, times[times.size() / 2] * 1e6);
    }
  }

 private:
  const Graph& graph_;
  std::map<std::string, std::vector<double>> times_;
};

class Bench {
 public:
  Bench(Device& device, const Graph& graph, const Case& run)
      : device_(device),
        graph_(graph),
        case_(run),
        program_(device.compile(graph, graph.body(),
                                {true, false, std::max<size_t>(2048, run.rows * run.sequences),
                                 std::max<size_t>(48, run.sequences)})),
        blocks_(run.sequences * ceil_div(run.depth + run.rows, kKvFormat.block_tokens)),
        store_(device.make_kv_store(graph.kv_parts(), kKvFormat, blocks_.size())),
        kv_(graph.kv_parts().size(), store_.get()),
        logits_(run.sequences * kVocabulary),
        boundary_(graph.nodes.size(), logits_.data()),
        draws_(program_->draws_tokens() ? run.sequences : 0, {.wanted = true}) {
    std::iota(blocks_.begin(), blocks_.end(), 0);
    if (run.depth != 0) step(0, run.depth);
  }

  void report(std::string_view name, const DeviceLimits& limits) {
    std::vector<double> times;
    for (const Stopwatch all; times.size() < 5 || all.seconds() < 0.25;)
      times.push_back(step(case_.depth, case_.rows));
    std::ranges::sort(times);
    const double seconds = times[times.size() / 2];

    const auto tokens = static_cast<double>(case_.rows * case_.sequences);
    double bytes = 0;
    double operations = 0;
    for (const Node& node : graph_.nodes) {
      if (const auto* linear = std::get_if<op::Linear>(&node.op)) {
        bytes += static_cast<double>(linear->weight.bytes());
        operations += 2 * static_cast<double>(linear->weight.rows() * linear->weight.columns()) *
                      (node.rows == Rows::kTokens ? tokens : static_cast<double>(case_.sequences));
      } else if (const auto* attention = std::get_if<op::PagedAttention>(&node.op)) {
        bytes += static_cast<double>(blocks_.size() * device_.kv_block_bytes(*attention, kKvFormat));
      } else if (std::holds_alternative<op::DenseAttention>(node.op)) {
        operations += 4 * tokens * static_cast<double>(case_.rows * node.width);
      }
    }
    const auto share = [seconds](double amount, double limit) {
      return limit > 0 ? fmt::format("{:3.0f}%", 100 * amount / seconds / limit) : "   ?";
    };
    fmt::print("{:12} {:8.0f} tok/s {:8.3f} ms  {} of bandwidth  {} of BLAS  {} MiB\n   alone, us:", name,
               tokens / seconds, seconds * 1e3, share(bytes, limits.bandwidth),
               share(operations, limits.bf16_peak), device_.used_memory().value_or(0) / kMiB);
    StepTimes steps(graph_);
    observer_ = &steps;
    step(case_.depth, case_.rows);
    observer_ = nullptr;
    steps.print();
    fmt::print("\n");
    std::fflush(stdout);
  }

 private:
  double step(size_t cached, size_t rows) {
    std::vector<TokenId> ids;
    std::vector<uint32_t> positions;
    std::vector<BatchSequence> sequences;
    std::vector<uint32_t> outputs;
    const size_t each = blocks_.size() / case_.sequences;
    for (size_t s = 0; s < case_.sequences; ++s) {
      sequences.push_back({ids.size(), rows, cached, std::span(blocks_).subspan(s * each, each)});
      for (size_t row = 0; row < rows; ++row) {
        ids.push_back(static_cast<TokenId>(random_() % graph_.nodes[0].weight()->rows()));
        positions.push_back(static_cast<uint32_t>(cached + row));
      }
      outputs.push_back(static_cast<uint32_t>(ids.size() - 1));
    }
    const Stopwatch watch;
    program_->run({ids, positions, sequences, outputs}, {{}, kv_, boundary_, observer_, draws_});
    const double seconds = watch.seconds();
    if (std::ranges::count(draws_, Draw::kNotFinite, &Draw::token) != 0)
      fail(ErrorKind::kNumeric, "the logits are not finite");
    return seconds;
  }

  Device& device_;
  const Graph& graph_;
  Case case_;
  std::unique_ptr<Program> program_;
  std::vector<uint32_t> blocks_;
  std::unique_ptr<KvStore> store_;
  std::vector<KvStore*> kv_;
  std::vector<float> logits_;
  std::vector<float*> boundary_;
  std::vector<Draw> draws_;
  std::mt19937 random_{2};
  RunObserver* observer_ = nullptr;
};

size_t number(std::string_view text) {
  const auto value = parse_unsigned(text);
  if (!value || *value == 0) fail(ErrorKind::kInvalidArgument, "{} is not a positive number", quote(text));
  return *value;
}

Case parse_case(std::string_view text) {
  Case parsed;
  for (const auto& [mark, field] : {std::pair{'@', &parsed.depth}, {'x', &parsed.sequences}}) {
    if (const size_t at = text.find(mark); at != std::string_view::npos) {
      *field = number(text.substr(at + 1));
      text = text.substr(0, at);
    }
  }
  parsed.rows = number(text);
  return parsed;
}

void run(std::span<char*> words) {
  std::map<std::string_view, std::string_view> options = {{"-d", "CUDA0"}, {"--layers", ""}};
  for (; words.size() >= 2 && options.contains(words[0]); words = words.subspan(2))
    options[words[0]] = words[1];
  const std::map<std::string_view, Shape> shapes = {
      {"0.6b", {28, 1024, 3072, 16}}, {"8b", {36, 4096, 12288, 32}}, {"siglip", {27, 1152, 4304, 16, true}}};
  if (words.size() < 3 || !shapes.contains(words[0]))
    fail(ErrorKind::kInvalidArgument,
         "usage: gpu_bench [-d DEVICE] [--layers N] 0.6b|8b|siglip WEIGHTS ROWS[xSEQUENCES][@DEPTH]...");
  Shape shape = shapes.at(words[0]);
  if (!options["--layers"].empty()) shape.layers = number(options["--layers"]);
  const std::string_view format = words[1];
  const std::optional<DType> dtype = format == "int4"   ? DType::kInt4
                                     : format == "int8" ? DType::kInt8
                                                        : parse_dtype(format);
  if (!dtype) fail(ErrorKind::kInvalidArgument, "{} is not a dtype", quote(format));

  const std::unique_ptr<Device> device = open_plugin_device(options["-d"], std::nullopt);
  const DeviceLimits limits = device->measure_limits().value_or(DeviceLimits{});
  const Graph graph = shape.is_encoder ? encoder(shape, *dtype) : decoder(shape, *dtype);
  const Stopwatch watch;
  const std::unique_ptr<Program> keeps_weights = device->compile(graph, graph.body(), {.step_tokens = 1});
  fmt::print("{} {} on {}: loaded in {:.1f} s; {:.0f} GB/s, BLAS {:.0f} TFLOP/s\n", words[0], format,
             device->info().description, watch.seconds(), limits.bandwidth / 1e9, limits.bf16_peak / 1e12);
  for (const char* word : words.subspan(2)) Bench(*device, graph, parse_case(word)).report(word, limits);
}

}  // namespace
}  // namespace triga

int main(int argc, char** argv) {
  try {
    triga::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "gpu_bench: %s\n", failure.what());
    return 1;
  }
}
