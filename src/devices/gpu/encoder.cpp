#include "devices/gpu/encoder.h"

#include <algorithm>

#include "devices/gpu/kernels/packing.h"

namespace triga::gpu {

void Encoder::encode(const Step& step) {
  if (rows_of(step.last()) == 0) return flush();
  if (const auto* projection = std::get_if<Projection>(&step.fused)) return project(step, *projection);
  if (const auto* attention = std::get_if<Attention>(&step.fused)) return attend(step, *attention);
  if (const auto* norm = std::get_if<Norm>(&step.fused)) return normalise(step, *norm);
  if (const auto* convolution = std::get_if<Convolution>(&step.fused)) return convolve(step, *convolution);
  if (const auto* mixture = std::get_if<Mixture>(&step.fused)) return mix(step, *mixture);
  flush();
  encode_node(step.last());
}

void Encoder::flush() {
  for (Owed& owed : owed_) {
    owed.args.combined = memory_of(owed.value);
    launch_rows(owed.args, rows_of(owed.value));
  }
  owed_.clear();
}

std::optional<RowArgs> Encoder::take_owed(Value value) {
  const auto found = std::ranges::find(owed_, value, &Owed::value);
  if (found == owed_.end()) return std::nullopt;
  RowArgs args = found->args;
  owed_.erase(found);
  if (!plan_.is_handed_on[value.node]) args.combined = memory_of(value);
  return args;
}

Source Encoder::take(Value value) {
  const auto owed = plan_.is_handed_on[value.node] ? take_owed(value) : std::nullopt;
  return owed ? owed->first : stored(value);
}

void Encoder::launch_rows(RowArgs args, size_t rows) {
  constexpr size_t kCrowdedThreads = 256;
  const Card& card = context_.card();
  const size_t fours = ceil_div(args.width, 4);
  const bool keeps_rows = args.normed != nullptr || args.narrow.values != nullptr;
  // Smaller blocks take turns better, once there are enough of them.
  const bool is_crowded = !keeps_rows || (!plan_.invariant && rows > card.multiprocessors);
  const size_t most_threads = is_crowded ? kCrowdedThreads : RowArgs::kMostThreads;
  LaunchShape shape{{rows}, std::min(round_up(fours, card.warp_size), most_threads), RowArgs::kSharedBytes};
  if (!keeps_rows) {
    shape.blocks.y = ceil_div(fours, shape.threads);
  } else if (row_shared_bytes(args.width) <= card.shared_bytes) {
    shape.shared_bytes = row_shared_bytes(args.width);
  } else {
    args.spill = scratch<float>(plan_.spill);
  }
  launch(row_kernel(args), shape, args);
}

void Encoder::add_norm(RowArgs& args, Value norm) const {
  args.norm_scale = parameters_.floats(norm);
  args.norm_bias = parameters_.bias(norm);
  args.epsilon = norm_of(graph_[norm].op).value_or(NormShape{}).epsilon;
}

void Encoder::normalise(const Step& step, const Norm& norm) {
  const Value value{step.nodes.begin};
  const Node& node = graph_[value];
  const size_t size = norm_of(node.op).value_or(NormShape{node.width}).size;
  const Source input =
      size == node.width ? take(node.inputs[0]) : Source{memory_of(node.inputs[0]), as_int(size)};
  flush();
  RowArgs args{.width = as_int(size),
               .first = input,
               .normed = memory_of(step.last()),
               .ending = norm.ending,
               .partner = norm.partner ? memory_of(*norm.partner) : nullptr};
  add_norm(args, value);
  launch_rows(args, rows_of(value) * (node.width / size));
}

void Encoder::embed(Value value, const op::Embed& op) {
  constexpr size_t kMostRows = 65535;  // of a grid's second side
  const Node& node = graph_[value];
  const PackedWeight& table = parameters_.weight(node);
  for (size_t first = 0; first < rows_of(value); first += kMostRows) {
    const size_t rows = std::min(kMostRows, rows_of(value) - first);
    launch(unpack_kernel(table.form),
           {{ceil_div(table.matrix.chunks, kPackingTeams), rows}, size_t{kPackingTeams} * kLanes},
           {.matrix = table.matrix,
            .token_ids = (op.by_position ? pass_.positions : pass_.token_ids) + first,
            .embeddings = memory_of(value) + first * node.width,
            .columns = as_int(node.width)});
  }
}

void Encoder::copy_rows(const RowCopyArgs& args, size_t rows) {
  launch(row_copy_kernel(), {{rows, ceil_div(args.width, RowCopyArgs::kThreads)}, RowCopyArgs::kThreads},
         args);
}

void Encoder::encode_node(Value value) {
  const Node& node = graph_[value];
  const size_t rows = rows_of(value);
  const int width = as_int(node.width);
  if (const auto* table = std::get_if<op::Embed>(&node.op)) {
    embed(value, *table);
  } else if (const auto* angles = std::get_if<op::RopeAngles>(&node.op)) {
    const bool has_axes = !angles->axes.empty();
    launch(
        angles_kernel(), {{rows}, AnglesArgs::kThreads},
        {has_axes ? pass_.axis_positions : pass_.positions, has_axes ? as_int(kPositionAxes) : 1,
         parameters_.axes(value), parameters_.floats(value), width / 2, angles->magnitude, memory_of(value)});
  } else if (const auto* rope = std::get_if<op::Rope>(&node.op)) {
    const HeadArgs args{.inputs = {head_input(stored(node.inputs[0]), std::nullopt, value)},
                        .heads = as_int(node.width / rope->head_dim),
                        .pool = {.head_dim = as_int(rope->head_dim)},
                        .queries = memory_of(value)};
    launch(head_kernel(args.pool.head_dim), head_shape(args, rows), args);
  } else if (const auto* rule = std::get_if<op::DeltaRule>(&node.op)) {
    apply_delta_rule(value, *rule);
  } else if (const auto* slice = std::get_if<op::Slice>(&node.op)) {
    launch_rows({.width = as_int(slice->count),
                 .first = {memory_of(node.inputs[0]) + slice->first, as_int(slice->period)},
                 .combined = memory_of(value)},
                rows * (node.width / slice->count));
  } else if (const auto* scale = std::get_if<op::Scale>(&node.op)) {
    Source source = stored(node.inputs[0]);
    source.factor = scale->factor;
    owed_.push_back({value, {.width = width, .first = source}});
  } else if (std::holds_alternative<op::SelectOutputs>(node.op)) {
    launch_rows({.width = width,
                 .first = stored(node.inputs[0]),
                 .picked_rows = pass_.output_rows,
                 .combined = memory_of(value)},
                rows);
  } else if (const auto* merge = std::get_if<op::MergeRows>(&node.op)) {
    const Source x = stored(node.inputs[0]);
    copy_rows({x.parts, x.pitch, memory_of(value), width, width, pass_.output_rows,
               merge->average ? as_int(merge->count) : 1},
              rows);
  } else if (std::holds_alternative<op::Concat>(node.op)) {
    float* to = memory_of(value);
    for (const Value input : node.inputs) {
      const Source part = stored(input);
      copy_rows({part.parts, part.pitch, to, width, part.pitch}, rows);
      to += part.pitch;
    }
  } else if (const Activation activation = activation_of(node.op); activation != Activation::kNone) {
    owed_.push_back({value, {.width = width, .first = stored(node.inputs[0]), .activation = activation}});
  } else {
    const Combination combination = combination_of(node.op);
    TRIGA_CHECK(combination != Combination::kFirst);
    owed_.push_back({value, {width, combination, stored(node.inputs[0]), stored(node.inputs[1])}});
  }
}

}  // namespace triga::gpu
