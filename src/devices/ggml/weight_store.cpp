#include "devices/ggml/weight_store.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/log.h"
#include "devices/ggml/grouped_blocks.h"

namespace triga::bridge {
namespace {

// As in NodeConstants. Empty where a node has none.
using NodeVectors = std::array<std::vector<float>, NodeConstants::kMostTensors>;

NodeVectors divisors_of(const op::RopeAngles& angles) {
  constexpr float kAsGoodAsInfinite = 1e30F;  // shaders need not divide by an infinity rightly
  NodeVectors divisors;
  for (const float frequency : angles.frequencies)
    divisors[0].push_back(frequency == 0 ? kAsGoodAsInfinite : 1 / frequency);
  for (size_t pair = 0; pair < angles.axes.size(); ++pair) {
    std::vector<float>& of_axis = divisors[1 + angles.axes[pair]];
    of_axis.resize(angles.axes.size(), kAsGoodAsInfinite);
    of_axis[pair] = divisors[0][pair];
  }
  return divisors;
}

NodeVectors vectors_of(const Graph& graph, const Node& node) {
  if (const auto* linear = std::get_if<op::Linear>(&node.op)) return {linear->bias};
  if (const auto* norm = std::get_if<op::RmsNorm>(&node.op)) return {norm->scale};
  if (const auto* norm = std::get_if<op::LayerNorm>(&node.op)) return {norm->scale, norm->bias};
  if (const auto* rule = std::get_if<op::DeltaRule>(&node.op)) return {rule->decay_rate, rule->decay_bias};
  if (const auto* conv = std::get_if<op::ShortConv>(&node.op)) {
    std::vector<float> by_column(conv->weights.size());
    transpose(conv->weights, conv->taps, node.width, by_column.data());
    return {std::move(by_column), conv->bias};
  }
  if (std::holds_alternative<op::Rope>(node.op)) {
    if (const auto* angles = std::get_if<op::RopeAngles>(&graph[node.inputs[1]].op))
      return divisors_of(*angles);
  }
  return {};
}

ggml_tensor* new_vector(ggml_context* context, const Node& node, size_t size) {
  return size == 0 ? nullptr : named(ggml_new_tensor_1d(context, GGML_TYPE_F32, size), node.name, ".vector");
}

std::string_view suffix_of(const WeightStack& stack, size_t index) {
  constexpr std::array kOfExperts = {".gate", ".up", ".down"};
  return stack.use == WeightUse::kMultiplyChosen ? kOfExperts.at(index) : ".weight";
}

// In one call, which a back end that repacks needs.
void upload(const WeightStack& stack, DType dtype, ggml_tensor* tensor) {
  std::vector<std::byte> scratch;
  const std::span<const std::byte> bytes = read_as(stack, dtype, scratch);
  ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
  for (const Weight* matrix : stack.matrices) matrix->evict(0, matrix->rows());
}

}  // namespace

std::optional<NodeConstants> WeightStore::stand_ins(TensorArena& arena, const Graph& graph, Value value) {
  const Node& node = graph[value];
  for (const Weight* weight : node.weights()) {
    const Grouping* grouping = weight->grouping();
    if (grouping != nullptr && exact_formats(*grouping).empty() && is_news(*grouping, std::nullopt)) {
      log_warning(
          "{} has no exact match for {} weights in {}, so such matrices do not run on it. --weight-dtype "
          "q8_0 converts them.",
          device_.info().id, name(weight->dtype), describe(*grouping));
    }
  }
  NodeConstants constants;
  const std::vector<WeightStack> stacks = stacks_of(node);
  for (size_t i = 0; i < stacks.size(); ++i) {
    const std::optional<WeightForm> form = forms_.choose(stacks[i]);
    if (!form || !forms_.fits(stacks[i], *form)) return std::nullopt;
    constants.weights[i] =
        named(forms_.stand_in(arena.get(), stacks[i], *form), node.name, suffix_of(stacks[i], i));
  }
  const auto vectors = vectors_of(graph, node);
  for (size_t i = 0; i < vectors.size(); ++i)
    constants.vectors[i] = new_vector(arena.get(), node, vectors[i].size());
  return constants;
}

size_t WeightStore::bytes(const Weight& weight) const {
  const WeightStack alone{{&weight}};
  const std::optional<WeightForm> chosen = forms_.choose(alone);
  if (!chosen && is_grouped(weight.dtype)) return weight.bytes();
  const WeightForm form =
      chosen.value_or(WeightForm{weight.dtype, ggml_backend_dev_buffer_type(device_.handle())});
  TensorArena arena;
  return round_up(
      ggml_backend_buft_get_alloc_size(form.buffer_type, forms_.stand_in(arena.get(), alone, form)),
      ggml_backend_buft_get_alignment(form.buffer_type));
}

WeightForm WeightStore::form_for(const Node& node, const WeightStack& stack) {
  const std::optional<WeightForm> form = forms_.choose(stack);
  if (!form || !forms_.fits(stack, *form)) {
    fail(ErrorKind::kUnsupported, "{} cannot hold the {} weight of {}", device_.info().id,
         name(stack.first().dtype), node.name);
  }
  if (const Grouping* grouping = stack.first().grouping();
      grouping != nullptr && is_news(*grouping, form->dtype)) {
    log_info("{} holds {} weights in {} as {}, with the same values", device_.info().id,
             name(grouping->dtype()), describe(*grouping), name(form->dtype));
  }
  return *form;
}

bool WeightStore::is_news(const Grouping& grouping, std::optional<DType> held_as) {
  return told_.emplace(grouping.bits, describe(grouping), held_as).second;
}

bool WeightStore::forget_freed() {
  const auto is_freed = [](const auto& held) {
    return held.second.owner.expired() || held.second.source.expired();
  };
  return std::erase_if(held_, is_freed) != 0;
}

SegmentConstants WeightStore::hold(const Graph& graph, Segment segment) {
  // Few buffers, as Hexagon maps only so many at once.
  std::map<ggml_backend_buffer_type_t, std::shared_ptr<Allocation>> allocations;
  const auto allocation = [&](ggml_backend_buffer_type_t type) -> const std::shared_ptr<Allocation>& {
    if (!allocations[type])
      allocations[type] =
          std::make_shared<Allocation>(device_, type, NodeConstants::kMostTensors * segment.size());
    return allocations[type];
  };
  struct NewWeight {
    WeightStack stack;
    DType dtype;
    ggml_tensor* tensor;
  };
  std::vector<NewWeight> new_weights;
  std::vector<std::pair<ggml_tensor*, std::vector<float>>> new_vectors;

  SegmentConstants constants{std::vector<NodeConstants>(segment.size())};
  for (size_t index = segment.begin; index < segment.end; ++index) {
    const Node& node = graph.nodes[index];
    NodeConstants& own = constants.nodes[index - segment.begin];
    auto vectors = vectors_of(graph, node);
    for (size_t i = 0; i < vectors.size(); ++i) {
      if (vectors[i].empty()) continue;
      own.vectors[i] = new_vector(allocation(ggml_backend_dev_buffer_type(device_.handle()))->context(), node,
                                  vectors[i].size());
      new_vectors.emplace_back(own.vectors[i], std::move(vectors[i]));
    }
    const std::vector<WeightStack> stacks = stacks_of(node);
    for (size_t i = 0; i < stacks.size(); ++i) {
      const WeightStack& stack = stacks[i];
      const WeightForm form = form_for(node, stack);
      std::vector<Weight::Key> keys(stack.matrices.size());
      std::ranges::transform(stack.matrices, keys.begin(), &Weight::key);
      Held& held = held_[{std::move(keys), form.dtype, form.buffer_type,
                          device_.facts().repacks_in_place ? std::optional(stack.use) : std::nullopt}];
      std::shared_ptr<Allocation> owner = held.owner.lock();
      if (!owner) {
        owner = allocation(form.buffer_type);
        held = {named(new_stack_tensor(owner->context(), stack, form.dtype), node.name, suffix_of(stack, i)),
                owner, stack.first().stored.storage};
        new_weights.push_back({stack, form.dtype, held.tensor});
      }
      own.weights[i] = held.tensor;
      constants.owners.push_back(std::move(owner));
    }
  }

  for (const auto& [type, owner] : allocations) {
    owner->allocate(GGML_BACKEND_BUFFER_USAGE_WEIGHTS, "weights");
    constants.owners.push_back(owner);
  }
  for (const NewWeight& added : new_weights) upload(added.stack, added.dtype, added.tensor);
  for (const auto& [tensor, values] : new_vectors)
    ggml_backend_tensor_set(tensor, values.data(), 0, ggml_nbytes(tensor));
  return constants;
}

}  // namespace triga::bridge
