// A check works on a few short sequences. A token's values do not depend on its batch, so they are worked out
// once, and every step that is tried is made of those tokens, some of them many times over.
// An encoder's rows are its tokens, and each of its sequences stands for a small image or recording.
// A policy's prefix and expert are tried as an encoder is, though they have a KV cache.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/batch.h"

namespace triga::verify {

struct Matrix {
  Matrix(size_t rows, size_t row_width, float fill = 0) : width(row_width), values(rows * row_width, fill) {}

  size_t rows() const { return values.size() / width; }
  std::span<float> row(size_t index) { return std::span(values).subspan(index * width, width); }
  std::span<const float> row(size_t index) const { return std::span(values).subspan(index * width, width); }
  Matrix pick(std::span<const size_t> picked_rows) const;

  size_t width;
  std::vector<float> values;
};

// By node, with a row for each token. Null for a value that is not held.
using NodeValues = std::vector<std::shared_ptr<const Matrix>>;

// Whether its result for a token depends on the tokens before.
bool has_past(const Node& node);

// Whether it depends on any other token of its sequence, beyond those that are merged with it.
bool sees_others(const Node& node);

// How many of a sequence's first blocks lie wholly before the window of its first row. A window of 0 is none.
size_t blocks_before_window(const BatchSequence& sequence, size_t window, size_t block_tokens);

// The positions [first, first + rows) of a sequence, after all those before them. Where sequences run whole,
// a step is one piece, which may run on through the sequences that follow, and round again.
struct Piece {
  size_t sequence = 0;
  size_t first = 0;
  size_t rows = 0;
};

// Each piece is a sequence of its own to the device.
struct Step {
  std::vector<Piece> pieces;

  size_t rows() const;
  std::string describe() const;  // such as "31 rows in 3 sequences"
};

// The longest run of a policy's prefix or expert. It is one sequence, and all its rows have inputs.
struct PolicyRun {
  size_t rows = 0;
  size_t given_slots = 0;  // as in BatchSequence
  SlotRange two_way;       // in rows
};

// What its graph does not tell of a stage.
struct StageFacts {
  bool is_encoder = false;
  size_t two_way_tokens = 0;  // as in MediaUse
  std::optional<PolicyRun> policy{};
  bool is_policy_stage = false;  // its vision too

  // Whether each step is one sequence, from its first row to its last.
  bool runs_whole() const { return is_encoder || policy; }
};

struct Activations {
  bool runs_whole() const { return group != 0; }
  bool is_of_encoder() const { return runs_whole() && !policy; }
  size_t tokens() const { return token_ids.size(); }
  size_t first_token(size_t sequence) const;
  // The slots that come before its tokens.
  size_t memory_of(size_t sequence) const;
  // In its tokens.
  SlotRange two_way_of(size_t sequence) const;
  uint32_t position(size_t token) const;
  // For one of the op's frequencies.
  uint32_t position(size_t token, const op::RopeAngles& op, size_t pair) const;
  // The tokens, in their sequence, whose results are worked out.
  std::vector<size_t> judged_tokens(size_t sequence) const;
  const Matrix& operator[](Value value) const { return *values[value.node]; }
  void set(Value value, Matrix matrix);
  // From a node's result in a step of whole sequences. A merged row stands for each token of its group.
  Matrix by_token(Matrix result) const;

  // Lets go of the values that neither `node` nor a later one makes or reads, and of their weights' pages.
  void drop_before(const Graph& graph, size_t node);

  Step every_sequence() const;
  // Those, or one piece that runs through them all where sequences run whole.
  Step every_token() const;
  Step token_alone(size_t token) const;
  // The sequences in turn, some of them after a past.
  Step step_of(size_t rows) const;
  // The nearest step that nodes can be given. It has whole groups; and if one of them `attends`, a whole
  // sequence where they run whole, and all of a two-way span or none.
  Step fitted(Step step, bool attends) const;

  // One sequence of that length, with the inputs of this node: each row is a blend of two real ones.
  Activations stretched(const Node& node, size_t length) const;

  std::vector<size_t> lengths;     // by sequence
  std::vector<TokenId> token_ids;  // one sequence after another
  NodeValues values;

  size_t group = 0;                      // if they run whole: merged_rows(), which divides each length
  size_t memory_slots = 0;               // that each sequence starts with
  SlotRange two_way;                     // positions in the first sequence
  size_t position_limit = SIZE_MAX;      // at which positions start again, as their table ends
  std::vector<uint32_t> axis_positions;  // [tokens, kPositionAxes] or empty
  size_t most_judged = SIZE_MAX;         // of a sequence's tokens, where each sees many others
  std::optional<PolicyRun> policy{};     // in place of memory_slots and two_way
};

// A step as a device sees it, in scattered KV blocks and state slots. Every other sequence with a past leaves
// its state in a new slot.
class StepBatch {
 public:
  static constexpr uint32_t kSpareBlock = 0;  // no sequence has a token that it sees there

  // A slot that must hold the state after that token of the activations, once the step has run.
  struct HeldState {
    uint32_t slot;
    size_t token;
  };

  // Every `output_stride`th row is an output, and so is the last; or the first of each group that is merged.
  // With a `window`, each sequence has window_blocks, in which those before the window are the spare one.
  StepBatch(const Activations& activations, const Step& step, size_t block_tokens, size_t output_stride = 1,
            size_t window = 0);
  StepBatch(const StepBatch&) = delete;  // its sequences refer to its blocks
  StepBatch& operator=(const StepBatch&) = delete;

  // It has no inputs.
  Batch batch() const { return {token_ids_, positions_, sequences_, output_rows_, axis_positions_}; }
  size_t blocks() const { return blocks_.size() + 1; }
  size_t slots() const { return 2 * sequences_.size(); }
  // Each sequence's new state, and then each old one that is to stay as it was.
  std::vector<HeldState> held_states() const;

  // For each row of such a value, its token in the activations.
  std::span<const size_t> tokens(Rows rows) const { return rows == Rows::kTokens ? tokens_ : output_tokens_; }
  // Likewise for what a sequence of the batch has cached, after its memory.
  std::vector<size_t> past_tokens(const BatchSequence& sequence) const;
  // Which of the activations' sequences that one of the batch is part of.
  size_t source_of(size_t sequence) const { return sources_[sequence]; }

 private:
  void add_rows(const Activations& activations, const Piece& piece);

  size_t memory_slots_;
  std::vector<size_t> sources_;
  std::vector<size_t> tokens_;
  std::vector<size_t> output_tokens_;
  std::vector<TokenId> token_ids_;
  std::vector<uint32_t> positions_;
  std::vector<uint32_t> axis_positions_;
  std::vector<uint32_t> output_rows_;
  std::vector<uint32_t> blocks_;
  std::vector<uint32_t> window_blocks_;
  std::vector<BatchSequence> sequences_;
};

}  // namespace triga::verify
