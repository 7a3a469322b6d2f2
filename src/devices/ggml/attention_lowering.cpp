#include "devices/ggml/attention_lowering.h"

#include <algorithm>

namespace triga::bridge {

AttentionLowering::AttentionLowering(Lowering& segment, const Node& node, const NodeStores& stores)
    : segment_(segment),
      node_(node),
      op_(std::get<op::PagedAttention>(node.op)),
      forms_{segment.arena_, node.name, op_.scale},
      pool_(stores.kv),
      layout_index_(stores.layout),
      layout_(segment.shape_.layouts[stores.layout]),
      reached_{reach(pool_.keys), reach(pool_.values)} {}

ggml_tensor* AttentionLowering::lower() {
  // No edge leads from a store to what reads the pool; the order of the roots is what puts it first.
  std::vector<ggml_tensor*> first = {segment_.tensor_of(node_.inputs[0])};
  if (!op_.reads_memory) {  // else nothing would ever see them
    first.push_back(store(reached_.keys, node_.inputs[1]));
    first.push_back(store(reached_.values, node_.inputs[2]));
  }
  if (!std::ranges::all_of(first, [&](const ggml_tensor* root) { return segment_.accepts(root); }))
    return nullptr;

  std::vector<ggml_tensor*> results;
  for (size_t index = 0; index < layout_.groups.size(); ++index) {
    ggml_tensor* result = attend(index);
    if (result == nullptr) return nullptr;
    const SequenceGroup& group = layout_.groups[index];
    results.push_back(ggml_reshape_2d(context(), result, node_.width, group.sequences * group.rows));
  }
  segment_.roots_.insert(segment_.roots_.end(), first.begin(), first.end());
  return segment_.join(results, node_);
}

ggml_tensor* AttentionLowering::reach(ggml_tensor* pool) {
  const size_t slots = std::min<size_t>(layout_.reach_end, pool->ne[1]) - layout_.reach_begin;
  if (slots == static_cast<size_t>(pool->ne[1])) return pool;
  return ggml_view_2d(context(), pool, pool->ne[0], slots, pool->nb[1], layout_.reach_begin * pool->nb[1]);
}

ggml_tensor* AttentionLowering::store(ggml_tensor* reached, Value rows) {
  const size_t tokens = segment_.shape_.tokens;
  // A view and not a reshape, since Vulkan fuses exactly RoPE, view and set_rows.
  ggml_tensor* source = ggml_view_2d(context(), segment_.tensor_of(rows), reached->ne[0], tokens,
                                     reached->ne[0] * sizeof(float), 0);
  ggml_tensor* slots = segment_.feed({Feed::kNewSlots, layout_index_}, GGML_TYPE_I64, tokens);
  return own(ggml_set_rows(context(), reached, source, slots));
}

ggml_tensor* AttentionLowering::attend(size_t group_index) {
  const SequenceGroup& group = layout_.groups[group_index];
  ggml_tensor* q = segment_.by_head(node_.inputs[0], op_.head_dim, group, node_);
  ggml_tensor* mask = segment_.feed({Feed::kMask, layout_index_, group_index}, GGML_TYPE_F16, group.span,
                                    group.rows, group.sequences);
  const auto pool_itself = [&] {
    return KvTensors{in_place(pool_.keys, group), in_place(pool_.values, group)};
  };
  const auto copy_as = [&](ggml_type type) {
    return KvTensors{gathered(reached_.keys, group_index, type),
                     gathered(reached_.values, group_index, type)};
  };
  const auto flash = [&](const KvTensors& kv) { return forms_.flash(q, kv, mask); };
  const auto by_products = [&](const KvTensors& kv) {
    return forms_.by_products(q, forms_.for_products(kv), mask);
  };
  ggml_tensor* result = nullptr;
  const auto works = [&](ggml_tensor* candidate) {
    result = candidate;
    return segment_.accepts(candidate);
  };

  const ggml_type type = pool_.keys->type;
  const bool is_direct = group.first_slot && segment_.is_aligned(*group.first_slot * pool_.keys->nb[1]);
  if (is_direct && works(flash(pool_itself()))) return result;
  // get_rows gives F32. Narrowing it again is one more pass, which pays only if many rows read the result.
  const bool may_narrow = type != GGML_TYPE_F32;
  if (may_narrow && group.rows > 1 && works(flash(copy_as(GGML_TYPE_F16)))) return result;
  if (works(flash(copy_as(GGML_TYPE_F32)))) return result;
  if (may_narrow && group.rows == 1 && works(flash(copy_as(GGML_TYPE_F16)))) return result;

  if (is_direct && !ggml_is_quantized(type) && works(by_products(pool_itself()))) return result;
  if (works(by_products(copy_as(GGML_TYPE_F32)))) return result;
  if (may_narrow && works(by_products(copy_as(GGML_TYPE_F16)))) return result;
  return nullptr;
}

ggml_tensor* AttentionLowering::in_place(ggml_tensor* pool, const SequenceGroup& group) {
  ggml_tensor* slots =
      ggml_view_3d(context(), pool, op_.head_dim, op_.kv_heads, group.span,
                   ggml_row_size(pool->type, op_.head_dim), pool->nb[1], *group.first_slot * pool->nb[1]);
  return ggml_permute(context(), slots, 0, 2, 1, 3);
}

ggml_tensor* AttentionLowering::gathered(ggml_tensor* reached, size_t group_index, ggml_type type) {
  const SequenceGroup& group = layout_.groups[group_index];
  ggml_tensor* slots = segment_.feed({Feed::kGatheredSlots, layout_index_, group_index}, GGML_TYPE_I32,
                                     group.sequences * group.span);
  ggml_tensor* rows = own(ggml_get_rows(context(), reached, slots));
  if (type != rows->type) rows = own(ggml_cast(context(), rows, type));
  rows = ggml_reshape_4d(context(), rows, op_.head_dim, op_.kv_heads, group.span, group.sequences);
  return ggml_permute(context(), rows, 0, 2, 1, 3);
}

}  // namespace triga::bridge
