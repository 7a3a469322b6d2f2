#include "placement/probe/chains.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <random>
#include <string>

#include "base/blocks.h"
#include "base/error.h"
#include "base/float16.h"
#include "base/quantize.h"
#include "graph/builder.h"

namespace triga {
namespace {

constexpr size_t kPieceValues = 256;  // whole blocks in every format

// Random codes, with a scale of random sign that gives the values this root mean square. A minimum centres
// them.
template <class Block>
void make_block(DType format, float size, std::mt19937& random, std::byte* block) {
  std::generate_n(block, sizeof(Block), [&] { return static_cast<std::byte>(random()); });
  std::vector<float> values(Block::kValues);
  const auto sum_with = [&](float scale, [[maybe_unused]] float minimum) {
    const auto set = [&](size_t offset, uint16_t half) { std::memcpy(block + offset, &half, sizeof half); };
    set(offsetof(Block, scale), float_to_f16(scale));
    if constexpr (HasMinimum<Block>) set(offsetof(Block, minimum), float_to_f16(minimum));
    dequantize(format, block, values);
    return std::accumulate(values.begin(), values.end(), 0.0F);
  };
  const float per_minimum = sum_with(0, 1);
  const float centring = per_minimum != 0 ? -sum_with(1, 0) / per_minimum : 0;
  sum_with(1, centring);
  const float squares = std::inner_product(values.begin(), values.end(), values.begin(), 1.0F);
  const float scale = (random() % 2 == 0 ? size : -size) / std::sqrt(squares / Block::kValues);
  sum_with(scale, scale * centring);
}

void make_piece(DType format, float size, std::mt19937& random, std::byte* piece) {
  if (is_quantized(format)) {
    return visit_block(format, [&]<class Block>() {
      for (size_t block = 0; block < kPieceValues / Block::kValues; ++block)
        make_block<Block>(format, size, random, piece + block * sizeof(Block));
    });
  }
  std::vector<float> values(kPieceValues);
  for (float& value : values) value = random() % 2 == 0 ? size : -size;
  const bool fits = quantize(format, values, piece);
  TRIGA_CHECK(fits);
}

// In the commonest form: symmetric, in groups of 128.
Tensor random_groups(DType format, size_t rows, size_t width) {
  std::mt19937 random;  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same each time
  const Grouping grouping{format == DType::kInt4 ? 4U : 8U, width, std::min<size_t>(128, width)};
  const auto middle = static_cast<float>(grouping.middle_code());
  const float scale = f16_to_float(float_to_f16(std::sqrt(3 / static_cast<float>(width)) / middle));
  GroupedRows values;
  values.resize(grouping, rows);
  for (uint32_t& word : values.codes) word = static_cast<uint32_t>(random());
  for (float& each : values.scales) each = random() % 2 == 0 ? scale : -scale;
  std::ranges::fill(values.zeros, grouping.middle_code());
  return make_grouped_tensor("", grouping, std::move(values));
}

// [rows, width], put together from a few pieces, which is far quicker than making every value.
Tensor random_rows(DType format, size_t rows, size_t width) {
  constexpr size_t kPieces = 256;
  std::mt19937 random;  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same each time
  const size_t piece_bytes = byte_size(format, kPieceValues);
  std::vector<std::byte> pieces(kPieces * piece_bytes);
  const float size = 1 / std::sqrt(static_cast<float>(width));
  // Each comes with its negative, as any mean would grow with every matrix.
  for (size_t at = 0; at < pieces.size(); at += 2 * piece_bytes) {
    std::mt19937 same = random;
    make_piece(format, size, random, &pieces[at]);
    make_piece(format, -size, same, &pieces[at + piece_bytes]);
  }
  std::vector<std::byte> bytes(rows * byte_size(format, width));
  for (size_t at = 0; at < bytes.size(); at += piece_bytes)
    std::memcpy(&bytes[at], &pieces[random() % kPieces * piece_bytes], piece_bytes);
  return make_tensor("", format, {rows, width}, std::move(bytes));
}

std::string node_name(size_t index) { return "timing." + std::to_string(index); }

}  // namespace

Graph linear_chain(DType format, size_t width, size_t length) {
  // Each matrix starts a row after the last. To a device they are all different, and it holds each apart.
  const Tensor rows = (is_grouped(format) ? random_groups : random_rows)(format, width + length, width);
  Builder g;
  Value x = g.input("x", width);
  for (size_t i = 0; i < length; ++i) {
    const auto bytes = rows.bytes.subspan(i * rows.row_bytes(), width * rows.row_bytes());
    x = g.linear(node_name(i), x,
                 {{{node_name(i) + ".weight", format, {width, width}, bytes, rows.storage, rows.grouped}}});
  }
  return std::move(g).finish(x);
}

Graph elementwise_chain(std::span<const std::string_view> ops, size_t width, size_t length) {
  Builder g;
  const Value first = g.input("x", width);
  Value x = first;
  for (size_t i = 0; i < length; ++i) {
    const std::string_view op = ops[i % ops.size()];
    x = op == op::RmsNorm::kName  ? g.rms_norm(node_name(i), x, {std::vector<float>(width, 1), 1e-5F})
        : op == op::SwiGlu::kName ? g.swiglu(node_name(i), x, first)
                                  : g.add(node_name(i), x, first);
  }
  return std::move(g).finish(x);
}

Graph attention_chain(size_t length) {
  const op::PagedAttention& shape = kTypicalAttention;
  Builder g;
  Value x = g.input("q", shape.heads * shape.head_dim);
  const Value keys = g.input("k", shape.kv_heads * shape.head_dim);
  const Value values = g.input("v", shape.kv_heads * shape.head_dim);
  for (size_t i = 0; i < length; ++i) x = g.paged_attention(node_name(i), x, keys, values, shape);
  return std::move(g).finish(x);
}

Graph dense_attention_chain(size_t length) {
  constexpr op::DenseAttention kShape{.heads = 12, .head_dim = 64, .scale = 0.125F};
  constexpr size_t kWidth = kShape.heads * kShape.head_dim;
  Builder g;
  Value x = g.input("q", kWidth);
  const Value keys = g.input("k", kWidth);
  const Value values = g.input("v", kWidth);
  for (size_t i = 0; i < length; ++i) x = g.dense_attention(node_name(i), x, keys, values, kShape);
  return std::move(g).finish(x);
}

Graph delta_rule_chain() {
  constexpr size_t kHeads = 32;
  constexpr size_t kSize = 128;
  Builder g;
  const Value qkv = g.input("qkv", 2 * kHeads * kSize);
  const Value a = g.input("a", kHeads);
  const Value b = g.input("b", kHeads);
  const Value result = g.delta_rule(node_name(0), qkv, a, b,
                                    {kHeads / 2, kHeads, kSize, kSize, /*heads_take_turns=*/true,
                                     std::vector<float>(kHeads, -0.1F), std::vector<float>(kHeads)});
  return std::move(g).finish(result);
}

}  // namespace triga
