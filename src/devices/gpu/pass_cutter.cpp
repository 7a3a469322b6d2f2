#include "devices/gpu/pass_cutter.h"

#include <algorithm>

namespace triga::gpu {

BatchUse::BatchUse(const Graph& graph, Segment segment) {
  for (const Node& node : std::span(graph.nodes).subspan(segment.begin, segment.size())) {
    if (const auto* attention = std::get_if<op::PagedAttention>(&node.op)) {
      paged_attention = true;
      if (attention->window != 0) windowed = *attention;
    }
    if (std::holds_alternative<op::DenseAttention>(node.op)) dense_attention = true;
    if (const auto* angles = std::get_if<op::RopeAngles>(&node.op)) axes = axes || !angles->axes.empty();
    if (const auto* merge = std::get_if<op::MergeRows>(&node.op))
      merged_rows = std::max(merged_rows, merge->count);
  }
}

void PassCutter::tie_rows(const Batch& batch) {
  is_tied_.assign(batch.tokens() + 1, 0);
  const auto tie = [&](size_t first, size_t count) {
    for (size_t row = first + 1; row < std::min(first + count, batch.tokens()); ++row) is_tied_[row] = 1;
  };
  for (const BatchSequence& sequence : batch.sequences) {
    if (use_.dense_attention) tie(sequence.first_row, sequence.rows);
    const size_t begin = std::max(sequence.two_way.begin, sequence.cached);
    if (use_.paged_attention && begin < sequence.two_way.end)
      tie(sequence.first_row + begin - sequence.cached, sequence.two_way.end - begin);
  }
  for (const uint32_t row : batch.output_rows) tie(row, use_.merged_rows);
}

std::span<const Capacity> PassCutter::cut(const Batch& batch) {
  tie_rows(batch);
  passes_.clear();
  std::span<const uint32_t> outputs = batch.output_rows;
  for (size_t first = 0; first < batch.tokens(); first += passes_.back().tokens) {
    size_t most = std::min(first + usual_.tokens, batch.tokens());
    if (outputs.size() > usual_.outputs) most = std::min<size_t>(most, outputs[usual_.outputs]);
    size_t end = most;
    while (is_tied_[end] != 0) --end;
    if (end == first) {
      for (end = most; is_tied_[end] != 0;) ++end;
    }
    const auto taken = static_cast<size_t>(std::ranges::lower_bound(outputs, end) - outputs.begin());
    passes_.push_back({end - first, taken});
    outputs = outputs.subspan(taken);
  }
  return passes_;
}

}  // namespace triga::gpu
