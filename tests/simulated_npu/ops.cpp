#include "simulated_npu/ops.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "simulated_npu/memory.h"
#include "simulated_npu/rows.h"
#include "simulated_npu/settings.h"

namespace npu {
namespace {

// change(row, place, index) turns a row of the first operand into that of the result.
template <class Change>
void map_rows(const ggml_tensor* op, Change change) {
  const Rows inputs(op->src[0]);
  const Rows results(op);
  Row row(results.width());
  for (int64_t index = 0; index < results.count(); ++index) {
    const Place place = results.place(index);
    inputs.read(place, row.data());
    change(row, place, index);
    results.write(place, row.data());
  }
}

void add_or_multiply(const ggml_tensor* op) {
  const bool adds = op->op == GGML_OP_ADD;
  const Rows operands(op->src[1]);
  const bool faulty =
      operands.count() == 1 && settings().has(adds ? Fault::kBroadcastAdd : Fault::kBroadcastMul);
  map_rows(op, [&](Row& row, Place place, int64_t index) {
    if (faulty && index >= std::llround(settings().threshold(1))) return;
    const Row operand = operands.read(operands.repeated(place));
    for (float* run = row.data(); run < row.data() + row.size(); run += operand.size()) {
      for (size_t i = 0; i < operand.size(); ++i) run[i] = adds ? run[i] + operand[i] : run[i] * operand[i];
    }
  });
}

void scale(const ggml_tensor* op) {
  map_rows(op, [&](Row& row, Place, int64_t) {
    for (float& value : row) value = value * parameter<float>(op, 0) + parameter<float>(op, 1);
  });
}

// A layer norm is the RMS norm of a centred row.
void norm(const ggml_tensor* op) {
  map_rows(op, [&](Row& row, Place, int64_t) {
    if (op->op == GGML_OP_NORM) {
      const auto mean =
          static_cast<float>(std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(row.size()));
      for (float& value : row) value -= mean;
    }
    float squares = 0;
    for (const float value : row) squares += value * value;
    const float factor = 1 / std::sqrt(squares / static_cast<float>(row.size()) + parameter<float>(op, 0));
    for (float& value : row) value *= factor;
  });
}

// Of whole rows.
void repeat(const ggml_tensor* op) {
  const Rows inputs(op->src[0]);
  const Rows results(op);
  for (int64_t i = 0; i < results.count(); ++i)
    results.write(results.place(i), inputs.read(inputs.repeated(results.place(i))).data());
}

// Descending. Of equal values the last comes first, as on Vulkan.
void argsort(const ggml_tensor* op) {
  const Rows inputs(op->src[0]);
  for (int64_t i = 0; i < inputs.count(); ++i) {
    const Row row = inputs.read(inputs.place(i));
    const std::span order(reinterpret_cast<int32_t*>(locate(op)) + i * row.size(), row.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(),
                      [&](int32_t at) { return std::pair(std::isnan(row[at]) ? 0 : row[at], at); });
  }
}

using Activation = float (*)(float);

Activation activation_of(const ggml_tensor* op) {
  const auto is = [&](ggml_unary_op unary) {
    return op->op == GGML_OP_UNARY && ggml_get_unary_op(op) == unary;
  };
  if (is(GGML_UNARY_OP_SIGMOID)) return [](float x) { return 1 / (1 + std::exp(-x)); };
  if (is(GGML_UNARY_OP_SOFTPLUS)) return [](float x) { return x > 20 ? x : std::log(1 + std::exp(x)); };
  if (settings().has(Fault::kActivation)) return [](float x) { return x / (1 + std::exp(-1.702F * x)); };
  if (is(GGML_UNARY_OP_GELU_ERF))
    return [](float x) { return x * std::erfc(-x / std::numbers::sqrt2_v<float>) / 2; };
  if (is(GGML_UNARY_OP_GELU) || (op->op == GGML_OP_GLU && ggml_get_glu_op(op) == GGML_GLU_OP_GEGLU))
    return [](float x) { return x / (1 + std::exp(-1.5957691F * x * (1 + 0.044715F * x * x))); };
  return [](float x) { return x / (1 + std::exp(-x)); };
}

// With a second operand, it is multiplied by that.
void activate(const ggml_tensor* op) {
  const Activation activation = activation_of(op);
  map_rows(op, [&](Row& row, Place place, int64_t) {
    for (float& value : row) value = activation(value);
    if (op->src[1] == nullptr) return;
    const Row up = Rows(op->src[1]).read(place);
    for (size_t i = 0; i < row.size(); ++i) row[i] *= up[i];
  });
}

// Its rows are heads, and its matrices tokens.
void rope(const ggml_tensor* op) {
  const int64_t pairs = parameter<int32_t>(op, 1) / 2;
  const bool neighbours = parameter<int32_t>(op, 2) == GGML_ROPE_TYPE_NORMAL;
  const auto base = parameter<float>(op, 5);
  const auto frequency_scale = parameter<float>(op, 6);
  const auto magnitude = parameter<float>(op, 8);
  const Rows positions(op->src[1]);
  const Row divisors = op->src[2] != nullptr ? Rows(op->src[2]).read({}) : Row(pairs, 1);
  const bool faulty =
      settings().has(Fault::kRopeGeometry) && op->ne[1] > std::llround(settings().threshold(2));

  Row cosines(pairs);
  Row sines(pairs);
  map_rows(op, [&](Row& row, Place place, int64_t) {
    if (place.row == 0) {
      const auto position = static_cast<float>(positions.integer(place.matrix) + (faulty ? 1 : 0));
      for (int64_t i = 0; i < pairs; ++i) {
        const float frequency = std::pow(base, -static_cast<float>(i) / static_cast<float>(pairs));
        const float angle = position * frequency / divisors[i] * frequency_scale;
        cosines[i] = std::cos(angle) * magnitude;
        sines[i] = std::sin(angle) * magnitude;
      }
    }
    for (int64_t i = 0; i < pairs; ++i) {
      float& x = row[neighbours ? 2 * i : i];
      float& y = row[neighbours ? 2 * i + 1 : i + pairs];
      const float turned_x = x * cosines[i] - y * sines[i];
      y = x * sines[i] + y * cosines[i];
      x = turned_x;
    }
  });
}

void get_rows(const ggml_tensor* op) {
  const Rows table(op->src[0]);
  const Rows indices(op->src[1]);
  const Rows results(op);
  for (int64_t i = 0; i < results.count(); ++i) {
    const Place place = results.place(i);
    const int64_t row = indices.integer(place.row, {place.matrix, place.batch});
    results.write(place, table.read({row, place.matrix, place.batch}).data());
  }
}

void set_rows(const ggml_tensor* op) {
  const Rows values(op->src[0]);
  const Rows indices(op->src[1]);
  const Rows table(op);
  for (int64_t i = 0; i < values.count(); ++i) {
    const Place place = values.place(i);
    const int64_t row = indices.integer(place.row, indices.repeated({place.matrix, place.batch}));
    table.write({row, place.matrix, place.batch}, values.read(place).data());
  }
}

// The shapes may differ.
void copy(const ggml_tensor* op) {
  const Rows from(op->src[0]);
  const Rows to(op);
  Row all(ggml_nelements(op));
  for (int64_t i = 0; i < from.count(); ++i) from.read(from.place(i), &all[i * from.width()]);
  for (int64_t i = 0; i < to.count(); ++i) to.write(to.place(i), &all[i * to.width()]);
}

void concat(const ggml_tensor* op) {
  const auto axis = parameter<int32_t>(op, 0);
  const Rows first(op->src[0]);
  const Rows second(op->src[1]);
  const Rows results(op);
  Row row(results.width());
  for (int64_t i = 0; i < results.count(); ++i) {
    Place place = results.place(i);
    int64_t& along = axis == 1 ? place.row : axis == 2 ? place.matrix : place.batch;
    if (axis == 0) {
      first.read(place, row.data());
      second.read(place, row.data() + first.width());
    } else if (along < op->src[0]->ne[axis]) {
      first.read(place, row.data());
    } else {
      along -= op->src[0]->ne[axis];
      second.read(place, row.data());
    }
    results.write(results.place(i), row.data());
  }
}

}  // namespace

void compute(const ggml_tensor* op, Conversions& conversions) {
  switch (op->op) {
    case GGML_OP_MUL_MAT: return matmul(op, conversions);
    case GGML_OP_MUL_MAT_ID: return matmul_chosen(op, conversions);
    case GGML_OP_SSM_CONV: return convolve(op);
    case GGML_OP_GATED_DELTA_NET: return delta_net(op);
    case GGML_OP_FLASH_ATTN_EXT: return flash_attention(op);
    case GGML_OP_SOFT_MAX: return softmax(op);
    case GGML_OP_ADD:
    case GGML_OP_MUL: return add_or_multiply(op);
    case GGML_OP_REPEAT: return repeat(op);
    case GGML_OP_ARGSORT: return argsort(op);
    case GGML_OP_SCALE: return scale(op);
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM: return norm(op);
    case GGML_OP_UNARY:
    case GGML_OP_GLU: return activate(op);
    case GGML_OP_ROPE: return rope(op);
    case GGML_OP_GET_ROWS: return get_rows(op);
    case GGML_OP_SET_ROWS: return set_rows(op);
    case GGML_OP_CPY:
    case GGML_OP_CONT: return copy(op);
    case GGML_OP_CONCAT: return concat(op);
    default: GGML_ABORT("simulated NPU: there is no kernel for %s", ggml_op_desc(op));
  }
}

}  // namespace npu
