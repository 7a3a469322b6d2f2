// HTP rounds inputs to int8 blocks for quantised weights, and to F16 for F16 ones. ORK rounds both operands
// to int8, with a scale for each row.

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include "simulated_npu/kernels.h"
#include "simulated_npu/ops.h"
#include "simulated_npu/pace.h"
#include "simulated_npu/rows.h"
#include "simulated_npu/settings.h"

namespace npu {
namespace {

constexpr int64_t kPanelRows = 16;  // of the weights, dequantised together
constexpr int64_t kBlock = 32;

bool is_w8a8() { return settings().chip == Chip::kOrk; }

// Gives the scale that the row's products lack.
float round_input(float* x, int64_t columns, ggml_type weights) {
  if (settings().has(Fault::kOutlier)) {
    const auto limit = static_cast<float>(settings().threshold(1000));
    for (int64_t i = 0; i < columns; ++i) x[i] = std::clamp(x[i], -limit, limit);
  }
  if (is_w8a8()) return quantize(x, columns);
  if (ggml_is_quantized(weights)) {
    for (float* block = x; block < x + columns; block += kBlock) {
      const float scale = quantize(block, kBlock);
      for (int64_t i = 0; i < kBlock; ++i) block[i] *= scale;
    }
  } else if (weights == GGML_TYPE_F16) {
    std::vector<ggml_fp16_t> halves(columns);
    ggml_fp32_to_fp16_row(x, halves.data(), columns);
    widen(halves.data(), x, columns);
  }
  return 1;
}

// The host cuts the patches, so this product is all that a device sees of their convolution.
bool misreads_patches(const ggml_tensor* op) {
  return settings().has(Fault::kPatch) && std::string_view(op->name) == "vision.embed";
}

// The matrix of weights at `place`, times the rows that go to these places of the result.
void multiply_matrix(const ggml_tensor* op, Place place, const std::vector<Place>& rows,
                     Conversions& conversions) {
  const ggml_tensor* weight = op->src[0];
  const int64_t columns = weight->ne[0];
  const int64_t outputs = op->ne[0];
  const int64_t tokens = std::ssize(rows);

  const double started = now();
  const Rows inputs(op->src[1]);
  Row x(tokens * columns);
  Row x_scales(tokens);
  for (int64_t token = 0; token < tokens; ++token) {
    inputs.read(inputs.repeated(rows[token]), &x[token * columns]);
    if (misreads_patches(op)) {
      const Row next = inputs.read(inputs.repeated(rows[(token + 1) % tokens]));
      std::copy_backward(next.end() - columns / 3, next.end(), x.begin() + (token + 1) * columns);
    }
    x_scales[token] = round_input(&x[token * columns], columns, weight->type);
  }
  conversions.quantize += now() - started;

  const Rows weights(weight);
  Row panel(kPanelRows * columns);
  Row weight_scales(outputs, 1);
  Row sums(tokens * outputs);
  for (int64_t first = 0; first < outputs; first += kPanelRows) {
    const int64_t count = std::min(kPanelRows, outputs - first);
    for (int64_t i = 0; i < count; ++i, ++place.row) {
      weights.read(place, &panel[i * columns]);
      if (is_w8a8()) weight_scales[place.row] = quantize(&panel[i * columns], columns);
    }
    multiply(panel.data(), count, x.data(), tokens, columns, &sums[first], outputs);
  }

  const double multiplied = now();
  const Rows results(op);
  for (int64_t token = 0; token < tokens; ++token) {
    float* row = &sums[token * outputs];
    for (int64_t i = 0; i < outputs; ++i) row[i] *= x_scales[token] * weight_scales[i];
    results.write(rows[token], row);
  }
  conversions.dequantize += now() - multiplied;
}

}  // namespace

void matmul(const ggml_tensor* op, Conversions& conversions) {
  const int64_t* sizes = op->src[0]->ne;
  std::vector<Place> rows(op->ne[1]);
  for (int64_t batch = 0; batch < op->ne[3]; ++batch) {
    for (int64_t matrix = 0; matrix < op->ne[2]; ++matrix) {
      for (int64_t token = 0; token < op->ne[1]; ++token) rows[token] = {token, matrix, batch};
      multiply_matrix(op, {0, matrix / (op->ne[2] / sizes[2]), batch / (op->ne[3] / sizes[3])}, rows,
                      conversions);
    }
  }
}

// The result's rows are the experts that a token chose, and its matrices tokens.
void matmul_chosen(const ggml_tensor* op, Conversions& conversions) {
  const Rows ids(op->src[2]);
  const int64_t last = settings().has(Fault::kFarExperts) ? std::llround(settings().threshold(3)) : INT64_MAX;
  std::map<int64_t, std::vector<Place>> rows;  // by expert
  for (int64_t token = 0; token < op->ne[2]; ++token) {
    for (int64_t rank = 0; rank < op->ne[1]; ++rank)
      rows[std::min(ids.integer(rank, {token}), last)].push_back({rank, token});
  }
  for (const auto& [expert, places] : rows) multiply_matrix(op, {0, expert}, places, conversions);
}

}  // namespace npu
