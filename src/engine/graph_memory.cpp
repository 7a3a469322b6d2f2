#include "engine/graph_memory.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "engine/options.h"
#include "placement/kv_room.h"

namespace triga {
namespace {

KvFormat kv_format(const GraphModel& model, const LLMOptions& options) {
  const DType dtype = kv_dtype(options);
  for (const op::PagedAttention& layer : model.placed().graph().kv_parts()) {
    if (layer.head_dim % info(dtype).block_values == 0) continue;
    fail(ErrorKind::kUnsupported,
         "the KV dtype {} needs a head size that is a multiple of {}, and this model's is {}", name(dtype),
         info(dtype).block_values, layer.head_dim);
  }
  return {dtype, options.block_size_tokens};
}

CachePlan fit_cache(PlacedGraph& placed, KvFormat format, const CachePlanner& planner,
                    const LLMOptions& options, const std::optional<CachePlan>& share) {
  const std::vector<KvRoom> rooms = kv_rooms(placed, format);
  std::vector<CacheBudget> budgets;
  for (const KvRoom& room : rooms) {
    // Half is left for other uses, unless that would cut into the context planned for.
    const size_t planned =
        room.planned_blocks != 0 ? room.costs.of(planner.plan(room.planned_blocks, 1).sizes) : 0;
    const size_t fair = std::clamp(planned, room.free_bytes / 2, room.free_bytes);
    budgets.push_back(
        {room.costs, share && !room.device->is_accelerator() ? room.free_bytes : fair, room.free_bytes});
  }
  const CachePlan plan = planner.fit(budgets, options.max_model_len, share ? share->sizes.blocks : SIZE_MAX,
                                     share ? share->sequences : options.max_num_seqs);
  for (const KvRoom& room : rooms) {
    if (room.costs.of(plan.sizes) <= room.free_bytes) continue;
    fail(ErrorKind::kOutOfMemory,
         "a KV cache of {} tokens needs {} MiB, and {} MiB of memory is available{}. Ask for a shorter "
         "context.",
         plan.sizes.blocks * format.block_tokens, ceil_div(room.costs.of(plan.sizes), kMiB),
         room.free_bytes / kMiB, room.device->is_accelerator() ? " on " + room.device->id : "");
  }
  return plan;
}

// The plan, and then what to try if a device has less room than it says.
std::vector<CachePlan> with_halvings(const CachePlan& plan, const CachePlanner& planner,
                                     size_t least_blocks) {
  for (std::vector<CachePlan> plans = {plan};;) {
    const CachePlan half = planner.halved(plans.back(), least_blocks);
    if (half.sizes == plans.back().sizes) return plans;
    plans.push_back(half);
  }
}

void warn_of_length(const ModelConfig& config, size_t max_model_len) {
  if (max_model_len <= config.context_length) return;
  log_warning("max_model_len is {}, and the model was trained on {} tokens: past those its answers decay{}",
              max_model_len, config.context_length,
              config.long_context_length != 0
                  ? ". Load it with this max_model_len to use its long-context RoPE factors"
                  : "");
}

size_t input_bytes(const GraphModel& model, size_t rows) {
  return model.placed().graph().body().begin * rows * model.config().hidden_size * sizeof(float);
}

size_t best_step_tokens(const PlacedGraph& placed) {
  size_t best = 0;
  for (const Route::Leg& leg : placed.route(kPrefill).legs())
    best = std::max(best, placed.placement().devices[leg.device].device->info().best_step_tokens);
  return best;
}

// A wide model's prefill is as fast in shorter steps, and its activations then stay small. But an expert gets
// few of a step's tokens, and is read once a step. Activations in a device's own memory are not counted.
size_t default_workspace_bytes(const Graph& graph) {
  const auto has_experts = [](const Node& node) { return std::holds_alternative<op::MixExperts>(node.op); };
  return (std::ranges::any_of(graph.nodes, has_experts) ? 128 : 24) * kMiB;
}

size_t count_tokens(GraphModel& model, const LLMOptions& options) {
  const StageTurn turn = model.take_turn();
  const auto bytes = [&](size_t tokens) {
    const size_t overshoot = model.two_way_tokens();
    return turn.placed.workspace_bytes(tokens + overshoot) + input_bytes(model, tokens + overshoot) +
           logits_bytes(model, std::min(tokens, max_output_rows(options)) + overshoot);
  };
  size_t fits = most_step_tokens(options, best_step_tokens(turn.placed));
  if (options.workspace_pool_size == 0) {
    const size_t most_bytes = default_workspace_bytes(turn.placed.graph());
    const size_t least =
        options.scheduler_config.max_num_batched_tokens != 0 ? fits : max_output_rows(options);
    while (fits > least && turn.placed.workspace_bytes(fits) > most_bytes) --fits;
    return fits;
  }
  while (fits != 0 && bytes(fits) > options.workspace_pool_size) --fits;
  if (fits == 0) {
    fail(ErrorKind::kInvalidArgument, "workspace_pool_size is {} bytes, and a step of one token needs {}",
         options.workspace_pool_size, bytes(1));
  }
  return fits;
}

}  // namespace

PagedCache::PagedCache(GraphModel& owner, const LLMOptions& options, const std::optional<CachePlan>& share)
    : KVCache(owner) {
  const KvFormat format = kv_format(owner, options);
  const StageTurn turn = owner.take_turn();
  PlacedGraph& placed = turn.placed;
  const CachePlanner planner(placed.graph(), options, owner.config().context_length,
                             most_step_tokens(options, best_step_tokens(placed)) + owner.two_way_tokens(),
                             placed.may_repeat_steps());
  const size_t tokens =
      options.max_model_len != 0 ? options.max_model_len : placed.placement().context_tokens;
  const std::vector<CachePlan> plans =
      with_halvings(fit_cache(placed, format, planner, options, share), planner,
                    options.kv_num_blocks != 0 || share ? SIZE_MAX : ceil_div(tokens, format.block_tokens));
  std::vector<KvSizes> choices(plans.size());
  std::ranges::transform(plans, choices.begin(), &CachePlan::sizes);
  stores_ = placed.make_kv(format, choices);
  plan_ = *std::ranges::find(plans, stores_->sizes(), &CachePlan::sizes);
  for (const KvCosts& device : placed.kv_costs(format))
    costs_ = {costs_.block + device.block, costs_.window_block + device.window_block,
              costs_.slot + device.slot};
  warn_of_length(owner.config(), options.max_model_len);
}

GraphWorkspace::GraphWorkspace(GraphModel& owner, const LLMOptions& options)
    : Workspace(owner, options, count_tokens(owner, options)),
      values(owner.take_turn().placed.make_workspace(tokens + overshoot)),
      inputs(input_bytes(owner, tokens + overshoot), "the media's rows") {}

}  // namespace triga
