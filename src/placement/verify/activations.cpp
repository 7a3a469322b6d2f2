#include "placement/verify/activations.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "base/arithmetic.h"

namespace triga::verify {

Matrix Matrix::pick(std::span<const size_t> picked_rows) const {
  Matrix picked(picked_rows.size(), width);
  for (size_t i = 0; i < picked_rows.size(); ++i)
    std::ranges::copy(row(picked_rows[i]), picked.row(i).begin());
  return picked;
}

bool has_past(const Node& node) {
  return std::holds_alternative<op::PagedAttention>(node.op) || node.state();
}

bool sees_others(const Node& node) {
  return has_past(node) || std::holds_alternative<op::DenseAttention>(node.op);
}

size_t blocks_before_window(const BatchSequence& sequence, size_t window, size_t block_tokens) {
  return window != 0 && sequence.cached >= window ? (sequence.cached + 1 - window) / block_tokens : 0;
}

size_t Step::rows() const {
  size_t total = 0;
  for (const Piece& piece : pieces) total += piece.rows;
  return total;
}

std::string Step::describe() const {
  const std::string count = fmt::format("{} row{}", rows(), rows() == 1 ? "" : "s");
  if (pieces.size() > 1) return fmt::format("{} in {} sequences", count, pieces.size());
  return pieces[0].first == 0 ? count : fmt::format("{} at position {}", count, pieces[0].first);
}

size_t Activations::first_token(size_t sequence) const {
  const auto before = std::span(lengths).first(sequence);
  return std::accumulate(before.begin(), before.end(), size_t{0});
}

// A prefix is as long as its task makes it, so a device may not hold on to the length.
size_t Activations::memory_of(size_t sequence) const {
  return policy ? ceil_div(policy->given_slots, sequence + 1) : memory_slots;
}

// A policy's leaves out as many rows at each end as it really does.
SlotRange Activations::two_way_of(size_t sequence) const {
  if (!policy) return sequence == 0 ? two_way : SlotRange();
  if (policy->two_way.begin == policy->two_way.end) return {};
  const size_t length = lengths[sequence];
  return {std::min(policy->two_way.begin, length / 3),
          length - std::min(policy->rows - policy->two_way.end, length / 3)};
}

uint32_t Activations::position(size_t token) const {
  const Piece piece = token_alone(token).pieces[0];
  return static_cast<uint32_t>(((policy ? memory_of(piece.sequence) : 0) + piece.first) % position_limit);
}

uint32_t Activations::position(size_t token, const op::RopeAngles& op, size_t pair) const {
  return op.axes.empty() || axis_positions.empty() ? position(token)
                                                   : axis_positions[token * kPositionAxes + op.axes[pair]];
}

// With the two ends, where tiles are ragged.
std::vector<size_t> Activations::judged_tokens(size_t sequence) const {
  std::vector<size_t> judged(std::min(lengths[sequence], most_judged));
  const size_t gaps = std::max<size_t>(judged.size() - 1, 1);
  for (size_t i = 0; i < judged.size(); ++i)
    judged[i] = first_token(sequence) + i * (lengths[sequence] - 1) / gaps;
  return judged;
}

Matrix Activations::by_token(Matrix result) const {
  if (result.rows() == tokens()) return result;
  std::vector<size_t> rows(tokens());
  for (size_t token = 0; token < rows.size(); ++token) rows[token] = token / group;
  return result.pick(rows);
}

void Activations::set(Value value, Matrix matrix) {
  values[value.node] = std::make_shared<const Matrix>(std::move(matrix));
}

void Activations::drop_before(const Graph& graph, size_t node) {
  for (size_t index = 0; index < node; ++index) {
    const Node& old = graph.nodes[index];
    if (!values[index] || (!old.readers.empty() && old.readers.back() >= node)) continue;
    values[index].reset();
    for (const Weight* weight : old.weights()) weight->evict(0, weight->rows());
  }
}

Step Activations::every_token() const { return runs_whole() ? step_of(tokens()) : every_sequence(); }

Step Activations::every_sequence() const {
  Step step;
  for (size_t sequence = 0; sequence < lengths.size(); ++sequence)
    step.pieces.push_back({sequence, 0, lengths[sequence]});
  return step;
}

Step Activations::token_alone(size_t token) const {
  size_t sequence = 0;
  while (token >= lengths[sequence]) token -= lengths[sequence++];
  return {{{sequence, token, 1}}};
}

Step Activations::step_of(size_t rows) const {
  if (runs_whole()) return {{{0, 0, round_up(rows, group)}}};
  Step step;
  for (size_t turn = 0; rows != 0; ++turn) {
    const size_t sequence = turn % lengths.size();
    const size_t first = turn % 3 == 0 ? 0 : lengths[sequence] / 3;
    step.pieces.push_back({sequence, first, std::min(rows, lengths[sequence] - first)});
    rows -= step.pieces.back().rows;
  }
  return step;
}

Step Activations::fitted(Step step, bool attends) const {
  if (runs_whole()) {
    const auto [sequence, first, rows] = step.pieces[0];
    if (attends) return {{{sequence, 0, lengths[sequence]}}};
    return {{{sequence, first - first % group, round_up(first % group + rows, group)}}};
  }
  if (!attends) return step;
  const auto cuts_span = [&](size_t position) { return two_way.begin < position && position < two_way.end; };
  for (Piece& piece : step.pieces) {
    if (piece.sequence != 0) continue;
    const size_t end = cuts_span(piece.first + piece.rows) ? two_way.begin : piece.first + piece.rows;
    if (cuts_span(piece.first)) piece.first = two_way.end;
    piece.rows = end - std::min(end, piece.first);
  }
  std::erase_if(step.pieces, [](const Piece& piece) { return piece.rows == 0; });
  if (step.pieces.empty()) step.pieces.push_back({0, two_way.begin, two_way.end - two_way.begin});
  return step;
}

Activations Activations::stretched(const Node& node, size_t length) const {
  Activations result{{length}, std::vector<TokenId>(length), NodeValues(values.size()), group, memory_slots};
  result.policy = policy;
  for (const Value input : node.inputs) {
    const Matrix& real = (*this)[input];
    Matrix blend(length, real.width);
    for (size_t i = 0; i < length; ++i) {
      // Repeated rows would repeat their rounding errors, which the tolerances take to be independent.
      const size_t round = i / (tokens() * tokens());
      const float share = 0.3F + 0.05F * static_cast<float>(round);
      std::ranges::transform(real.row(i % tokens()), real.row((i + i / tokens() + 1) % tokens()),
                             blend.row(i).begin(),
                             [=](float a, float b) { return (1 - share) * a + share * b; });
    }
    result.set(input, std::move(blend));
  }
  return result;
}

StepBatch::StepBatch(const Activations& activations, const Step& step, size_t block_tokens,
                     size_t output_stride, size_t window)
    : memory_slots_(activations.memory_slots) {
  const auto cached_before = [&](const Piece& piece) {
    return activations.is_of_encoder() ? 0 : activations.memory_of(piece.sequence) + piece.first;
  };
  const auto blocks_of = [&](const Piece& piece) {
    return activations.is_of_encoder() ? 0 : ceil_div(cached_before(piece) + piece.rows, block_tokens);
  };
  size_t count = 0;
  for (const Piece& piece : step.pieces) count += blocks_of(piece);
  // From both ends of [1, count] in turn.
  for (size_t i = 0; i < count; ++i)
    blocks_.push_back(static_cast<uint32_t>(i % 2 == 0 ? count - i / 2 : 1 + i / 2));

  if (window != 0) window_blocks_.assign(blocks_.rbegin(), blocks_.rend());

  size_t used = 0;
  for (const Piece& piece : step.pieces) {
    const size_t index = sequences_.size();
    BatchSequence& sequence =
        sequences_.emplace_back(BatchSequence{tokens_.size(), piece.rows, cached_before(piece),
                                              std::span(blocks_).subspan(used, blocks_of(piece))});
    if (activations.policy) sequence.given_slots = activations.memory_of(piece.sequence);
    if (const SlotRange span = activations.two_way_of(piece.sequence);
        span != SlotRange() && piece.first <= span.begin && span.end <= piece.first + piece.rows)
      sequence.two_way = {sequence.given_slots + span.begin, sequence.given_slots + span.end};
    if (window != 0) {
      sequence.window_blocks = {&window_blocks_[used], blocks_of(piece)};
      std::fill_n(&window_blocks_[used], blocks_before_window(sequence, window, block_tokens), kSpareBlock);
    }
    used += blocks_of(piece);
    sequence.state_to = static_cast<uint32_t>(2 * (step.pieces.size() - index) - 1);
    sequence.state_from = sequence.state_to - index % 2;
    add_rows(activations, piece);
  }
  const bool merges = activations.group > 1;
  if (merges) output_stride = activations.group;
  for (size_t row = merges ? 0 : (tokens_.size() - 1) % output_stride; row < tokens_.size();
       row += output_stride) {
    output_rows_.push_back(static_cast<uint32_t>(row));
    output_tokens_.push_back(tokens_[row]);
  }
}

void StepBatch::add_rows(const Activations& activations, const Piece& piece) {
  sources_.push_back(piece.sequence);
  for (size_t row = 0; row < piece.rows; ++row) {
    const size_t token = (activations.first_token(piece.sequence) + piece.first + row) % activations.tokens();
    tokens_.push_back(token);
    token_ids_.push_back(activations.token_ids[token]);
    positions_.push_back(activations.position(token));
    for (size_t axis = 0; axis < kPositionAxes && !activations.axis_positions.empty(); ++axis)
      axis_positions_.push_back(activations.axis_positions[token * kPositionAxes + axis]);
  }
}

std::vector<StepBatch::HeldState> StepBatch::held_states() const {
  std::vector<HeldState> held;
  held.reserve(slots());
  for (const BatchSequence& sequence : sequences_)
    held.push_back({sequence.state_to, tokens_[sequence.first_row + sequence.rows - 1]});
  for (const BatchSequence& sequence : sequences_) {
    if (sequence.cached != 0 && sequence.state_from != sequence.state_to)
      held.push_back({sequence.state_from, tokens_[sequence.first_row] - 1});
  }
  return held;
}

std::vector<size_t> StepBatch::past_tokens(const BatchSequence& sequence) const {
  std::vector<size_t> past(sequence.cached - memory_slots_ - sequence.given_slots);
  std::iota(past.begin(), past.end(), tokens_[sequence.first_row] - past.size());
  return past;
}

}  // namespace triga::verify
