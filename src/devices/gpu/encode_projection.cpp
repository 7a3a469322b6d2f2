#include <algorithm>

#include "devices/gpu/encoder.h"
#include "devices/gpu/kernels/packing.h"

namespace triga::gpu {

std::vector<Encoder::Run> Encoder::runs_of(const Projection& projection) const {
  std::vector<Run> runs;
  for (size_t node = projection.linears.begin; node < projection.linears.end; ++node) {
    const PackedWeight& weight = parameters_.weight(graph_.nodes[node]);
    // A stack's height decides how its sums are split.
    if (runs.empty() || runs.back().form != weight.form || plan_.invariant)
      runs.push_back({{node}, weight.form});
    MatrixStack& stack = runs.back().stack;
    stack.matrices[stack.count++] = weight.matrix;
    stack.tiles += weight.matrix.tiles();
  }
  return runs;
}

bool Encoder::project_one_row(const Step& step, const Projection& projection, std::span<const Run> runs) {
  const auto* rms_norm = projection.norm ? std::get_if<op::RmsNorm>(&graph_[*projection.norm].op) : nullptr;
  std::vector<MatvecPlan> plans;
  for (const Run& run : runs) {
    const auto plan =
        plan_matvec(context_.card(), run.form, run.stack, projection.gated, rms_norm != nullptr);
    if (!plan) return false;
    plans.push_back(*plan);
  }
  flush();
  const Value first{projection.linears.begin};
  MatvecArgs args{.gated = projection.gated,
                  .gating = projection.gating,
                  .residual = projection.residual ? memory_of(*projection.residual) : nullptr,
                  .x = memory_of(projection.input),
                  .columns = as_int(graph_[projection.input].width),
                  .order = parameters_.order(first)};
  if (projection.norm && rms_norm == nullptr) {
    RowArgs layer_norm{
        .width = args.columns, .first = stored(projection.input), .normed = scratch<float>(plan_.normed_row)};
    add_norm(layer_norm, *projection.norm);
    launch_rows(layer_norm, 1);
    args.x = layer_norm.normed;
  } else if (projection.norm) {
    args.norm_scale =
        args.order != nullptr ? parameters_.ordered_scale(first) : parameters_.floats(*projection.norm);
    args.epsilon = rms_norm->epsilon;
  }
  for (size_t index = 0; index < runs.size(); ++index) {
    args.stack = runs[index].stack;
    args.shared = plans[index].shared;
    for (int i = 0; i < args.stack.count; ++i) {
      const Value linear{runs[index].first.node + i};
      args.biases[i] = parameters_.floats(linear);
      args.results[i] = memory_of(projection.has_ending() ? step.last() : linear);
    }
    launch(matvec_kernel(runs[index].form), plans[index].shape, args);
  }
  if (projection.activation != Activation::kNone) {
    const Source product = stored(step.last());
    owed_.push_back(
        {step.last(), {.width = product.pitch, .first = product, .activation = projection.activation}});
  }
  return true;
}

// Gives the factor of each row, or null if all are 1.
const float* Encoder::narrow_input(const Projection& projection) {
  if (std::exchange(narrowed_, std::nullopt) == projection.input) return nullptr;
  const size_t width = graph_[projection.input].width;
  RowArgs args = take_owed(projection.input)
                     .value_or(RowArgs{.width = as_int(width), .first = stored(projection.input)});
  flush();  // while the last products' factors stand
  if (projection.norm) add_norm(args, *projection.norm);
  args.narrow = {scratch<uint16_t>(plan_.narrow), as_int(narrow_pitch(width)),
                 scratch<float>(plan_.token_factors), parameters_.order({projection.linears.begin})};
  launch_rows(args, rows_of(projection.input));
  return args.narrow.factors;
}

// F16 matrices that lie end to end are one for the library. Others are dequantised a slice at a time.
void Encoder::multiply_densely(const Run& run, DenseProduct whole) {
  const size_t tile_values = kTileRows * whole.columns;
  const size_t most_tiles =
      run.form == Form::kF16 ? SIZE_MAX : plan_.dense_bytes / sizeof(uint16_t) / tile_values;
  DenseProduct slice = whole;
  slice.rows = 0;
  const auto finish_slice = [&] {
    if (slice.rows != 0) context_.blas()->multiply(slice, scratch<void>(plan_.blas_workspace));
    slice.product += std::exchange(slice.rows, 0);
  };
  for (const Matrix& matrix : std::span(run.stack.matrices, run.stack.count)) {
    for (size_t first = 0, tiles = 0; as_int(first) < matrix.tiles(); first += tiles) {
      tiles = std::min(matrix.tiles() - first, most_tiles);
      if (run.form == Form::kF16) {
        const auto* weights = reinterpret_cast<const uint16_t*>(matrix.data);
        if (slice.rows != 0 && weights != slice.weights + slice.rows * slice.columns) finish_slice();
        if (slice.rows == 0) slice.weights = weights;
      } else {
        if (slice.rows / kTileRows + tiles > most_tiles) finish_slice();
        auto* dense = scratch<uint16_t>(plan_.dense);
        slice.weights = dense;
        launch(unpack_kernel(run.form),
               {{ceil_div(matrix.chunks, kPackingTeams), tiles}, size_t{kPackingTeams} * kLanes},
               {matrix, as_int(first), dense + slice.rows * slice.columns});
      }
      slice.rows += tiles * kTileRows;
    }
  }
  finish_slice();
}

Source Encoder::multiply(const Run& run, size_t rows, size_t width, float* product) {
  const size_t pitch = static_cast<size_t>(run.stack.tiles) * kTileRows;
  const auto* x = scratch<const uint16_t>(plan_.narrow);
  if (rows >= std::max(plan_.least_blas_tokens, least_blas_tokens(run.form)) && context_.blas() != nullptr) {
    const size_t columns = static_cast<size_t>(run.stack.matrices[0].chunks) * layout_of(run.form).columns();
    multiply_densely(run, {nullptr, x, product, pitch, columns, rows, narrow_pitch(width), pitch, 1});
    return {product, as_int(pitch), 1, rows * pitch};
  }
  const MatmulPlan plan =
      plan_matmul(context_.card(), run.form, run.stack, rows, plan_.planned_rows.value_or(rows));
  launch(matmul_kernel(run.form, plan.few_tokens), plan.shape,
         {run.stack, x, as_int(narrow_pitch(width)), as_int(rows), as_int(plan.split_chunks), product,
          as_int(pitch)});
  return {product, as_int(pitch), as_int(plan.shape.blocks.z), rows * pitch};
}

void Encoder::project(const Step& step, const Projection& projection) {
  const size_t rows = rows_of(projection.input);
  const std::vector<Run> runs = runs_of(projection);
  if (rows == 1 && !plan_.invariant && project_one_row(step, projection, runs)) return;

  const float* token_factors = narrow_input(projection);
  auto* product = scratch<float>(plan_.products);
  for (const Run& run : runs) {
    Source source = multiply(run, rows, graph_[projection.input].width, product);
    product += source.splits * source.split_stride;
    source.token_factors = token_factors;
    for (int i = 0; i < run.stack.count; ++i) {
      const Matrix& matrix = run.stack.matrices[i];
      const Value linear{run.first.node + i};
      source.factor = matrix.factor;
      source.bias = parameters_.floats(linear);
      owed_.push_back({linear, {.width = matrix.rows, .first = source}});
      source.parts += static_cast<size_t>(matrix.tiles()) * kTileRows;
    }
  }
  if (!projection.has_ending()) return;
  Owed& result = owed_[0];
  result.value = step.last();
  result.args.activation = projection.activation;
  if (projection.activation != Activation::kNone) return;
  result.args.combination = projection.gated ? projection.gating : Combination::kAdd;
  result.args.second = projection.residual ? stored(*projection.residual) : owed_[1].args.first;
  owed_.resize(1);
}

}  // namespace triga::gpu
