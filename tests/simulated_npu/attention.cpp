#include <algorithm>
#include <cmath>

#include "simulated_npu/kernels.h"
#include "simulated_npu/ops.h"
#include "simulated_npu/rows.h"
#include "simulated_npu/settings.h"

namespace npu {
namespace {

// scores = softmax(scores * scale + mask)
void normalize(Row& scores, float scale, const float* mask) {
  float largest = -INFINITY;
  for (size_t i = 0; i < scores.size(); ++i) {
    scores[i] = scores[i] * scale + mask[i];
    largest = std::max(largest, scores[i]);
  }
  float sum = 0;
  for (float& score : scores) {
    score = std::exp(score - largest);
    sum += score;
  }
  for (float& score : scores) score /= sum;
}

// A mask may have more rows than its op, and is broadcast over the higher dimensions.
Row mask_row(const ggml_tensor* mask, Place place, int64_t width) {
  if (mask == nullptr) return Row(width);
  const Rows rows(mask);
  const Place repeated = rows.repeated(place);
  return rows.read({place.row, repeated.matrix, repeated.batch});
}

Row read_matrix(const ggml_tensor* tensor, int64_t matrix, int64_t batch) {
  const Rows rows(tensor);
  Row values(tensor->ne[1] * rows.width());
  for (int64_t row = 0; row < tensor->ne[1]; ++row) {
    rows.read({row, matrix, batch}, &values[row * rows.width()]);
  }
  return values;
}

int64_t kv_head_of(const ggml_tensor* op, int64_t head) {
  const ggml_tensor* q = op->src[0];
  const int64_t kv_heads = op->src[1]->ne[2];
  if (settings().has(Fault::kAttentionGeometry) && q->ne[1] > std::llround(settings().threshold(1))) {
    return (head + 1) % kv_heads;
  }
  return head / (q->ne[2] / kv_heads);
}

int64_t most_keys(const ggml_tensor* op) {
  const bool faulty = settings().has(Fault::kLongAttention) && op->src[3] == nullptr;
  return faulty ? std::llround(settings().threshold(32)) : INT64_MAX;
}

// The query heads that read one KV head.
void attend(const ggml_tensor* op, int64_t kv_head, int64_t batch) {
  const ggml_tensor* q = op->src[0];
  const ggml_tensor* k = op->src[1];
  const int64_t kv_batch = batch / (q->ne[3] / k->ne[3]);
  const Row keys = read_matrix(k, kv_head, kv_batch);
  const Row values = read_matrix(op->src[2], kv_head, kv_batch);
  const Rows queries(q);
  const Rows results(op);
  const auto is_seen = [](float mask) { return mask != -INFINITY; };

  for (int64_t token = 0; token < q->ne[1]; ++token) {
    for (int64_t head = 0; head < q->ne[2]; ++head) {
      if (kv_head_of(op, head) != kv_head) continue;
      // Only the ends are skipped: as on real devices, a NaN in a masked slot between them spreads.
      const Row mask = mask_row(op->src[3], {token, head, batch}, k->ne[1]);
      const int64_t first = std::ranges::find_if(mask, is_seen) - mask.begin();
      const int64_t end =
          std::min<int64_t>(mask.rend() - std::find_if(mask.rbegin(), mask.rend(), is_seen), most_keys(op));

      Row result(results.width());
      if (first < end) {
        const Row query = queries.read({token, head, batch});
        Row scores(end - first);
        multiply(&keys[first * query.size()], scores.size(), query.data(), 1, query.size(), scores.data(), 0);
        normalize(scores, parameter<float>(op, 0), &mask[first]);
        add_weighted(&values[first * result.size()], scores.size(), scores.data(), result.size(),
                     result.data());
      }
      results.write({head, token, batch}, result.data());
    }
  }
}

}  // namespace

void flash_attention(const ggml_tensor* op) {
  for (int64_t batch = 0; batch < op->ne[3]; ++batch) {
    for (int64_t kv_head = 0; kv_head < op->src[1]->ne[2]; ++kv_head) attend(op, kv_head, batch);
  }
}

void softmax(const ggml_tensor* op) {
  const Rows inputs(op->src[0]);
  const Rows results(op);
  for (int64_t i = 0; i < results.count(); ++i) {
    const Place place = results.place(i);
    Row scores = inputs.read(place);
    normalize(scores, parameter<float>(op, 0), mask_row(op->src[1], place, results.width()).data());
    results.write(place, scores.data());
  }
}

}  // namespace npu
