// The rows of a batch that the kernels are given at once, and what they are told of them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "devices/draw.h"
#include "devices/gpu/context.h"
#include "devices/gpu/kernels/attention.h"
#include "devices/gpu/kernels/recurrent.h"
#include "devices/gpu/pass_cutter.h"

namespace triga::gpu {

enum class Drawing { kNone, kGreedy, kSampled };

// A pass's rows, as attention takes them.
struct Spans {
  const Span* rows = nullptr;         // each as a span of its own
  std::span<const Span> short_spans;  // the rows of sequences that have few
  std::span<const Span> long_spans;
};

// Pointers are to the card's memory. All but the contents there follow from the counts.
struct Pass {
  size_t first_token = 0;
  size_t tokens = 0;
  size_t first_output = 0;
  size_t outputs = 0;
  bool is_decode = true;  // each sequence has one row
  Drawing drawing = Drawing::kNone;

  const uint32_t* token_ids = nullptr;
  const uint32_t* positions = nullptr;
  const uint32_t* axis_positions = nullptr;  // [tokens, kPositionAxes], if the segment has RoPE with axes
  const uint32_t* output_rows = nullptr;
  const Draw* draws = nullptr;
  const uint32_t* blocks = nullptr;
  Spans spans;
  Spans window_spans;  // the same, with the blocks of attention that has a window
  size_t longest = 0;  // of the long spans
  // The sequences, as dense attention takes them. A block is one slot, whose number is the row's.
  std::span<const Span> dense_spans;
  std::span<const StateSpan> sequences;
  size_t longest_sequence = 0;

  const Spans& spans_for(const op::PagedAttention& op) const { return op.window != 0 ? window_spans : spans; }
  size_t first(Rows kind) const { return kind == Rows::kTokens ? first_token : first_output; }
  size_t count(Rows kind) const { return kind == Rows::kTokens ? tokens : outputs; }
};

// Describes passes in mapped memory, for the first kernel of each to fetch.
class PassWriter {
 public:
  PassWriter(Context& context, Capacity capacity, bool invariant, const BatchUse& use);

  // `size` rows, from where `last` ended. draws: none, or one for each output of the batch. The card must be
  // done with the last pass.
  Pass write(const Batch& batch, std::span<const Draw> draws, const Pass& last, Capacity size);
  void launch_fetch() const;

  // Counts the times that a pass had so many blocks that the memory moved.
  size_t moves() const { return moves_; }

 private:
  struct SpanLists {
    std::vector<Span> rows;
    std::vector<Span> short_spans;
    std::vector<Span> long_spans;

    auto all() { return std::array{&rows, &short_spans, &long_spans}; }
    void add(const Span& span, bool is_short);
  };

  uint32_t add_blocks(std::span<const uint32_t> blocks);
  void add_paged_spans(const BatchSequence& sequence, const Span& whole, Pass& pass);
  void add_dense_span(const Span& whole);
  void cut_spans(const Batch& batch, Pass& pass);
  void gather_axes(const Batch& batch, const Pass& pass);
  void reserve(size_t blocks);

  Context& context_;
  Capacity capacity_;
  bool invariant_;
  BatchUse use_;
  size_t most_blocks_ = 0;
  size_t moves_ = 0;
  Buffer mapped_;
  Buffer fetched_;
  SpanLists spans_;
  SpanLists window_spans_;
  std::vector<Span> dense_spans_;
  std::vector<StateSpan> sequences_;
  std::vector<uint32_t> axis_positions_;
  std::vector<uint32_t> output_rows_;
  std::vector<uint32_t> blocks_;
};

}  // namespace triga::gpu
