#include "server/memory_share.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "engine/qairt/bundle_memory.h"
#include "graph/memory_plan.h"
#include "models/encoder.h"
#include "models/families.h"

namespace triga::server {
namespace {

// A model whose context would have to be shorter than this counts as not fitting.
constexpr size_t kLeastContext = 1024;

size_t weight_bytes(const Graph& graph) {
  std::set<Weight::Key> seen;  // a tied embedding and head are held once
  size_t bytes = 0;
  for (const Node& node : graph.nodes) {
    for (const Weight* weight : node.weights())
      bytes += seen.insert(weight->key()).second ? weight->bytes() : 0;
  }
  return bytes;
}

// Generous: the exact figure is known only to a device that has the model.
size_t workspace_bytes(const Graph& graph, size_t rows, size_t output_rows) {
  std::vector<Segment> steps;
  size_t within_a_node = 0;
  for (const Node& node : graph.nodes) {
    steps.push_back({steps.size(), steps.size() + 1});
    if (const auto* mix = std::get_if<op::MixExperts>(&node.op))
      within_a_node = std::max(within_a_node, mix->chosen * (2 * mix->inner() + node.width));
  }
  const size_t floats_per_token = plan_memory(graph, steps).size + within_a_node;
  const size_t logits = output_rows * graph.nodes.back().width;
  return (rows * floats_per_token + logits) * sizeof(float);
}

struct EncoderBytes {
  size_t weights = 0;
  size_t workspace = 0;
};

EncoderBytes encoder_bytes(const Checkpoint& checkpoint, const LLMOptions& options) {
  if (!checkpoint.tower) return {};
  try {
    const Encoder encoder = build_encoder(checkpoint, weight_dtype(options));
    const MediaPiece& piece = encoder.processor.sample;
    return {weight_bytes(encoder.graph), workspace_bytes(encoder.graph, piece.rows, piece.tokens)};
  } catch (const Error&) {
    return {};  // loading will either do without it, or say why it cannot
  }
}

}  // namespace

MemoryShare plan_memory_share(const LLMOptions& options, size_t room, size_t kv_limit) {
  LLMOptions sizes = checked(options);
  if (runtime_of(sizes.model) == Runtime::kQairt)
    return {.bytes = qairt::most_bytes(qairt::read_bundle(sizes.model, sizes), sizes)};
  const Checkpoint checkpoint = read_headers(sizes.model, sizes);
  const Graph graph = build_graph(checkpoint, weight_dtype(sizes));
  const MediaUse media = checkpoint.config.media.value_or(MediaUse());
  if (media.memory_slots != 0) sizes.max_model_len = checkpoint.config.context_length;  // as Model has it
  const size_t step_tokens = most_step_tokens(sizes) + media.two_way_tokens;
  const EncoderBytes encoder = encoder_bytes(checkpoint, sizes);
  const size_t fixed = weight_bytes(graph) +
                       workspace_bytes(graph, step_tokens, max_output_rows(sizes) + media.two_way_tokens) +
                       encoder.weights + encoder.workspace;
  const size_t free = room - std::min(room, fixed);

  const size_t context = checkpoint.config.context_length;
  const CachePlanner planner(graph, sizes, context, step_tokens, /*repeats_steps=*/false);
  const CacheBudget budget{planner.costs(), std::min(kv_limit, free), free};
  const size_t least_context =
      sizes.max_model_len != 0 ? sizes.max_model_len : std::min(context, kLeastContext);
  const CachePlan cache = planner.fit({&budget, 1}, least_context, SIZE_MAX, sizes.max_num_seqs);
  return {cache, checked_add(fixed, planner.costs().of(cache.sizes), "the model's memory"),
          encoder.workspace};
}

}  // namespace triga::server
