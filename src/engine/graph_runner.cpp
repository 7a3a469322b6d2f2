#include "engine/graph_runner.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "placement/report.h"

namespace triga {

GraphRunner::GraphRunner(const EngineArgs& args)
    : StepRunner(args),
      model_(as_graph_model(*args.model)),
      kv_(dynamic_cast<PagedCache&>(*args.kv_cache)),
      workspace_(dynamic_cast<GraphWorkspace&>(*args.workspace)),
      slot_tokens_(kv_.plan().sizes.slots) {
  const size_t rows = workspace_.tokens + workspace_.overshoot;
  token_ids_.reserve(rows);
  positions_.reserve(rows);
  axis_positions_.reserve(rows * kPositionAxes);
  sequences_.reserve(workspace_.tokens);
  output_rows_.reserve(workspace_.output_rows + workspace_.overshoot);
  for (size_t node = 0; node < model_.placed().graph().body().begin; ++node)
    inputs_.push_back(reinterpret_cast<float*>(workspace_.inputs.data()) +
                      node * rows * model_.config().hidden_size);
  note_shares(model_.take_turn().placed.route(kPrefill).node_counts());
}

std::span<const float> GraphRunner::run(std::span<const ScheduledSequence> sequences, std::span<Draw> draws,
                                        std::span<const SequenceMedia> media) {
  token_ids_.clear();
  positions_.clear();
  axis_positions_.clear();
  sequences_.clear();
  output_rows_.clear();
  if (media.empty() && !sequences.empty()) model_.check_takes_text();
  for (size_t i = 0; i < sequences.size(); ++i) {
    const SequenceMedia own = media.empty() ? SequenceMedia() : media[i];
    check(sequences[i], own);
    write_memory(sequences[i], own);
    add_rows(sequences[i], own);
  }
  if (token_ids_.empty()) return {};
  TRIGA_CHECK(draws.empty() || draws.size() == output_rows_.size());

  // A step that fails leaves nothing sound in the slots that it writes.
  const auto with_state = slot_tokens_.empty() ? sequences.first(0) : sequences;
  for (const ScheduledSequence& sequence : with_state) slot_tokens_[sequence.state_to] = 0;
  auto* logits = reinterpret_cast<float*>(workspace_.logits.data());
  note_shares(model_.take_turn().placed.run(
      {token_ids_, positions_, sequences_, output_rows_, axis_positions_, inputs_}, workspace_.values,
      kv_.stores(), logits, draws));
  for (const ScheduledSequence& sequence : with_state)
    slot_tokens_[sequence.state_to] = sequence.tokens.size();
  tally(last_ran_on_);
  return {logits, output_rows_.size() * model_.row_size()};
}

void GraphRunner::note_shares(std::span<const size_t> node_counts) {
  if (std::ranges::equal(node_counts, last_node_counts_)) return;
  last_node_counts_.assign(node_counts.begin(), node_counts.end());
  last_ran_on_ = shares_of(model_.placed(), node_counts);
}

// The kernels trust a batch, and callers may write their own.
void GraphRunner::check(const ScheduledSequence& sequence, const SequenceMedia& media) const {
  check_tokens(sequence, media, token_ids_.size(), output_rows_.size());
  check_blocks(sequence);
  if (!slot_tokens_.empty()) check_state(sequence);
}

void GraphRunner::check_blocks(const ScheduledSequence& sequence) const {
  const size_t needed = ceil_div(sequence.tokens.size(), kv_.block_tokens());
  const auto check_table = [&](std::span<const uint32_t> table, size_t count, std::string_view what) {
    if (table.size() >= needed && std::ranges::max(table) < count) return;
    fail(ErrorKind::kInvalidArgument, "request {} needs {} {}, numbered below {}", sequence.request_id,
         needed, what, count);
  };
  const KvSizes& sizes = kv_.plan().sizes;
  check_table(sequence.blocks, sizes.blocks, "KV blocks");
  check_table(sequence.window_blocks.empty() ? sequence.blocks : sequence.window_blocks,
              sizes.window_blocks != 0 ? sizes.window_blocks : sizes.blocks,
              "window_blocks for the model's sliding window");
}

void GraphRunner::check_state(const ScheduledSequence& sequence) const {
  const uint32_t from = sequence.cached != 0 ? sequence.state_from : sequence.state_to;
  const uint32_t to = sequence.state_to;
  if (std::max(from, to) >= slot_tokens_.size()) {
    fail(ErrorKind::kInvalidArgument,
         "the model has recurrent state, so request {} needs a state_from and a state_to below {}",
         sequence.request_id, slot_tokens_.size());
  }
  if (sequence.cached != 0 && slot_tokens_[from] != sequence.cached) {
    fail(ErrorKind::kInvalidArgument, "request {} has {} tokens cached, and slot {} holds the state after {}",
         sequence.request_id, sequence.cached, from, slot_tokens_[from]);
  }
  for (const BatchSequence& other : sequences_) {
    if (other.state_to != from && other.state_to != to && (other.cached == 0 || other.state_from != to))
      continue;
    fail(ErrorKind::kInvalidArgument,
         "request {} shares a slot that is written with another sequence of the step", sequence.request_id);
  }
}

void GraphRunner::write_memory(const ScheduledSequence& sequence, const SequenceMedia& media) {
  const size_t end = std::min(sequence.tokens.size(), model_.memory_slots());
  if (sequence.cached >= end) return;
  model_.take_turn().placed.write_memory(kv_.stores(),
                                         {sequence.blocks, sequence.cached, end - sequence.cached},
                                         media.row(sequence.cached, model_.encoder()->row_size()));
}

void GraphRunner::add_rows(const ScheduledSequence& sequence, const SequenceMedia& media) {
  const size_t size = sequence.tokens.size();
  const size_t memory = model_.memory_slots();
  const size_t first = std::max(sequence.cached, memory);
  if (first >= size) return;
  sequences_.push_back({token_ids_.size(), size - first, first, sequence.blocks, sequence.window_blocks,
                        sequence.state_from, sequence.state_to,
                        model_.two_way_tokens() != 0 ? media.piece : SlotRange()});
  for (size_t slot = first; slot < size; ++slot) {
    const bool is_of_piece = media.piece.contains(slot);
    const auto axes = media.position(slot - memory);
    if (slot + sequence.outputs >= size) output_rows_.push_back(static_cast<uint32_t>(token_ids_.size()));
    fill_inputs(token_ids_.size(), is_of_piece ? media.row(slot, model_.encoder()->row_size()) : nullptr);
    token_ids_.push_back(is_of_piece ? 0 : sequence.tokens[slot]);
    positions_.push_back(axes[0]);
    if (!inputs_.empty()) axis_positions_.insert(axis_positions_.end(), axes.begin(), axes.end());
  }
}

// The first input is 1 for text and 0 for media. The others share a media row's columns, and are 0 for text.
void GraphRunner::fill_inputs(size_t row, const float* media_row) {
  const size_t width = model_.config().hidden_size;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    float* values = inputs_[i] + row * width;
    if (i != 0 && media_row != nullptr) {
      std::copy_n(media_row + (i - 1) * width, width, values);
    } else {
      std::fill_n(values, width, i == 0 && media_row == nullptr ? 1.0F : 0.0F);
    }
  }
}

}  // namespace triga
