#include "devices/gpu/pass.h"

#include <algorithm>
#include <cstring>

#include "devices/gpu/kernels/rows.h"

namespace triga::gpu {
namespace {

constexpr size_t kVectorBytes = 16;
constexpr size_t kMostShortRows = 4;

Drawing drawing_of(std::span<const Draw> draws) {
  Drawing drawing = Drawing::kNone;
  for (const Draw& draw : draws) {
    if (draw.wanted)
      drawing = std::max(drawing, draw.temperature == 0 ? Drawing::kGreedy : Drawing::kSampled);
  }
  return drawing;
}

}  // namespace

PassWriter::PassWriter(Context& context, Capacity capacity, bool invariant, const BatchUse& use)
    : context_(context), capacity_(capacity), invariant_(invariant), use_(use) {
  for (SpanLists* lists : {&spans_, &window_spans_}) {
    for (std::vector<Span>* spans : lists->all()) spans->reserve(capacity.tokens);
  }
  sequences_.reserve(capacity.tokens);
  output_rows_.reserve(capacity.outputs);
  reserve(size_t{1} << 15);
}

void PassWriter::reserve(size_t blocks) {
  if (blocks <= most_blocks_) return;
  constexpr size_t kRowBytes = 5 * sizeof(Span) + sizeof(StateSpan) + (2 + kPositionAxes) * sizeof(uint32_t);
  const size_t bytes = FetchArgs::kThreads * kVectorBytes + capacity_.tokens * kRowBytes +
                       capacity_.outputs * (sizeof(Draw) + sizeof(uint32_t)) + 2 * blocks * sizeof(uint32_t);
  ++moves_;
  mapped_ = context_.allocate_mapped(bytes);
  fetched_ = context_.allocate(bytes);
  most_blocks_ = 2 * blocks;
  blocks_.reserve(most_blocks_);
}

void PassWriter::SpanLists::add(const Span& span, bool is_short) {
  for (int row = 0; row < span.rows; ++row)
    rows.push_back(
        {span.first_row + row, 1, span.cached + row, span.blocks_at, span.seen_to, span.given_slots});
  if (is_short) {
    short_spans.insert(short_spans.end(), rows.end() - span.rows, rows.end());
  } else {
    long_spans.push_back(span);
  }
}

uint32_t PassWriter::add_blocks(std::span<const uint32_t> blocks) {
  blocks_.insert(blocks_.end(), blocks.begin(), blocks.end());
  return static_cast<uint32_t>(blocks_.size() - blocks.size());
}

// The rows of a span all see ahead or none does, so a sequence with a two-way part has up to three.
void PassWriter::add_paged_spans(const BatchSequence& sequence, const Span& whole, Pass& pass) {
  const uint32_t blocks_at = add_blocks(sequence.blocks);
  const auto window_blocks = use_.windowed ? sequence.blocks_for(*use_.windowed) : sequence.blocks;
  const uint32_t window_at =
      window_blocks.data() != sequence.blocks.data() ? add_blocks(window_blocks) : blocks_at;
  const auto add = [&](int begin, int end, int seen_to) {
    if (begin >= end) return;
    Span span{whole.first_row + begin - whole.cached, end - begin, begin, blocks_at, seen_to};
    span.given_slots = as_int(sequence.given_slots);
    const auto rows = static_cast<size_t>(span.rows);
    const bool is_short = invariant_ || rows <= kMostShortRows;
    if (!is_short) pass.longest = std::max(pass.longest, rows);
    spans_.add(span, is_short);
    span.blocks_at = window_at;
    if (use_.windowed) window_spans_.add(span, is_short);
  };
  const int end = whole.cached + whole.rows;
  const int two_way_end = std::clamp(as_int(sequence.two_way.end), whole.cached, end);
  const int two_way_begin = std::clamp(as_int(sequence.two_way.begin), whole.cached, two_way_end);
  add(whole.cached, two_way_begin, 0);
  add(two_way_begin, two_way_end, two_way_end);
  add(two_way_end, end, 0);
}

void PassWriter::add_dense_span(const Span& whole) {
  dense_spans_.push_back({whole.first_row, whole.rows, 0, static_cast<uint32_t>(blocks_.size()), whole.rows});
  for (int row = 0; row < whole.rows; ++row) blocks_.push_back(whole.first_row + row);
}

void PassWriter::cut_spans(const Batch& batch, Pass& pass) {
  for (SpanLists* lists : {&spans_, &window_spans_}) {
    for (std::vector<Span>* spans : lists->all()) spans->clear();
  }
  dense_spans_.clear();
  sequences_.clear();
  blocks_.clear();
  for (const BatchSequence& sequence : batch.sequences) {
    const size_t begin = std::max(sequence.first_row, pass.first_token);
    const size_t end = std::min(sequence.first_row + sequence.rows, pass.first_token + pass.tokens);
    if (begin >= end) continue;
    const Span span{as_int(begin - pass.first_token), as_int(end - begin),
                    as_int(sequence.cached + begin - sequence.first_row)};
    if (use_.paged_attention) add_paged_spans(sequence, span, pass);
    if (use_.dense_attention) add_dense_span(span);
    // An earlier pass of the step has left the state where the step is to.
    const uint32_t from = begin == sequence.first_row ? sequence.state_from : sequence.state_to;
    sequences_.push_back(
        {span.first_row, span.rows, span.cached != 0 ? from : StateSpan::kFresh, sequence.state_to});

    pass.is_decode = pass.is_decode && span.rows == 1;
    pass.longest_sequence = std::max(pass.longest_sequence, end - begin);
  }
}

// A batch without them gets them too, so that one recording serves both kinds.
void PassWriter::gather_axes(const Batch& batch, const Pass& pass) {
  axis_positions_.resize(pass.tokens * kPositionAxes);
  for (size_t i = 0; i < axis_positions_.size(); ++i) {
    const size_t at = pass.first_token * kPositionAxes + i;
    axis_positions_[i] =
        batch.axis_positions.empty() ? batch.positions[at / kPositionAxes] : batch.axis_positions[at];
  }
}

Pass PassWriter::write(const Batch& batch, std::span<const Draw> draws, const Pass& last, Capacity size) {
  Pass pass{.first_token = last.first_token + last.tokens,
            .tokens = size.tokens,
            .first_output = last.first_output + last.outputs,
            .outputs = size.outputs};
  output_rows_.clear();
  for (const uint32_t row : batch.output_rows.subspan(pass.first_output, pass.outputs))
    output_rows_.push_back(static_cast<uint32_t>(row - pass.first_token));
  if (use_.axes) gather_axes(batch, pass);
  if (!draws.empty()) draws = draws.subspan(pass.first_output, pass.outputs);
  pass.drawing = drawing_of(draws);
  cut_spans(batch, pass);
  reserve(blocks_.size());

  size_t at = kVectorBytes;
  const auto put = [&]<class Range>(const Range& values) {
    using Item = Range::value_type;
    const size_t bytes = values.size() * sizeof(Item);
    if (bytes != 0) std::memcpy(mapped_.get() + at, values.data(), bytes);
    const char* there = fetched_.get() + std::exchange(at, at + round_up(bytes, kVectorBytes));
    return std::span(reinterpret_cast<const Item*>(there), values.size());
  };
  pass.token_ids =
      reinterpret_cast<const uint32_t*>(put(batch.token_ids.subspan(pass.first_token, pass.tokens)).data());
  pass.positions = put(batch.positions.subspan(pass.first_token, pass.tokens)).data();
  pass.axis_positions = put(axis_positions_).data();
  pass.output_rows = put(output_rows_).data();
  if (pass.drawing != Drawing::kNone) pass.draws = put(draws).data();
  for (const auto& [spans, lists] : {std::pair{&pass.spans, &spans_}, {&pass.window_spans, &window_spans_}})
    *spans = {put(lists->rows).data(), put(lists->short_spans), put(lists->long_spans)};
  pass.dense_spans = put(dense_spans_);
  pass.sequences = put(sequences_);
  pass.blocks = put(blocks_).data();
  const auto vectors = static_cast<uint32_t>(at / kVectorBytes);
  std::memcpy(mapped_.get(), &vectors, sizeof vectors);
  return pass;
}

void PassWriter::launch_fetch() const {
  context_.queue().launch(
      fetch_kernel(), {{}, FetchArgs::kThreads, 0, false},
      {reinterpret_cast<const uint32_t*>(mapped_.get()), reinterpret_cast<uint32_t*>(fetched_.get())});
}

}  // namespace triga::gpu
