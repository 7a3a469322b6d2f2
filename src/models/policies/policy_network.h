// A robot policy as three graphs, and the host's work of filling their inputs. Each run is one sequence, and
// each result has Rows::kOutputs.
//
// vision  An encoder, run once for each view.
// prefix  Reads the views' rows and the task. Its result has a row for each of its own: the key and then the
//         value of each of the expert's KV parts, as PlacedGraph::write_memory takes them.
// expert  Its rows follow the prefix's slots, which are BatchSequence::given_slots. Its result is the
//         velocity, [chunk_size, padded_action_size], of its last rows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/policy_stage.h"
#include "formats/policy/policy_checkpoint.h"
#include "graph/batch.h"
#include "media/image.h"

namespace triga {

// A camera's frame: bytes, or floats from 0 to 1.
struct FrameView {
  ImageSize size;
  std::variant<std::span<const uint8_t>, std::span<const float>> pixels;
  bool channels_first = false;
};

// What one run of a stage reads, with room for its most rows. It holds what the run before left there.
struct StageRows {
  std::span<TokenId> token_ids;        // [rows]
  std::span<uint32_t> positions;       // [rows]
  std::span<uint32_t> axis_positions;  // [rows, kPositionAxes]
  std::span<float* const> inputs;      // for each Input node: [rows, its width]
};

struct StageStep {
  size_t rows = 0;
  SlotRange two_way;  // in slots, so an expert's lies after the prefix
};

struct PrefixParts {
  std::span<const float> views;    // [views, vision.tokens(), the width of vision's result]
  std::span<const TokenId> task;   // with its newline
  std::span<const TokenId> marks;  // the ids of PolicyFamily::special_tokens()
  std::span<const float> state;    // [padded_state_size], in the policy's units
};

struct ExpertParts {
  size_t prefix_rows = 0;
  std::span<const float> state;    // as in PrefixParts
  std::span<const float> actions;  // [chunk_size, padded_action_size], still noisy
  size_t step = 0;                 // of the flow, whose time is 1 - step / flow_steps
};

// The functions that fill allocate nothing, and any thread may call them.
class PolicyFamily {
 public:
  virtual ~PolicyFamily() = default;

  // The texts of the tokens that it puts in the prefix itself.
  virtual std::vector<std::string> special_tokens() const { return {}; }
  virtual size_t most_rows(PolicyStage stage, size_t views) const = 0;

  // Resizes and pads a frame of any size. patches: [vision's rows, the width of its one Input node]. The
  // caller gives that graph's Embed the rows of PatchGrid::place().
  virtual void fill_patches(const FrameView& frame, std::span<float> patches) const = 0;
  virtual StageStep fill_prefix(const PrefixParts& parts, const StageRows& rows) const = 0;
  virtual StageStep fill_expert(const ExpertParts& parts, const StageRows& rows) const = 0;
};

struct PolicyNetwork {
  ByStage<Graph> graphs;
  std::unique_ptr<const PolicyFamily> family;
};

// `weight_dtype` is as in WeightSource.
PolicyNetwork build_policy(const PolicyCheckpoint& checkpoint, std::optional<DType> weight_dtype);

}  // namespace triga
