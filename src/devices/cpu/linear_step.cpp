// Two phases: the input is prepared once, if need be, then each task multiplies one tile by every token.
#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/arithmetic.h"
#include "devices/cpu/step.h"

namespace triga::cpu {
namespace {

class LinearStep final : public Step {
 public:
  LinearStep(const StepSource& source, Segment nodes)
      : rows_(source.kernels.rows), pool_(source.pool), input_(source.graph.nodes[nodes.begin].inputs[0]) {
    for (size_t index = nodes.begin; index < nodes.end; ++index) {
      const Node& node = source.graph.nodes[index];
      if (const auto* linear = std::get_if<op::Linear>(&node.op)) {
        const PackedMatrix& matrix = source.weights[linear->weight];
        results_.push_back({.product = {&matrix, linear->bias, find_form(matrix)}});
      } else if (const auto* scale = std::get_if<op::Scale>(&node.op)) {
        results_.back().product.factor = scale->factor;
      } else if (const UnaryKernel activate = activation_kernel(rows_, node.op)) {
        results_.back().product.activate = activate;
      } else {
        absorb_pairwise(node);
      }
      results_.back().value = {index};
    }
    for (Result& result : results_) {
      result.first_tile = tiles_;
      tiles_ += result.product.matrix->tiles();
    }
  }

  size_t scratch_bytes(size_t tokens) const override { return tokens * token_bytes_; }

  void run(const StepContext& context) const override {
    const HostMatrix x = context.values[input_];
    if (x.rows == 0) return;
    for (const Form& form : forms_) prepare(form, x, context.scratch + x.rows * form.offset);
    // A matrix of few rows, such as a router, has too few tiles to keep the threads busy without this.
    const size_t chunks = ceil_div(x.rows, kChunkTokens);
    const size_t shares = std::min(chunks, ceil_div(kTasksPerThread * pool_.size(), tiles_));
    pool_.parallel_for(tiles_ * shares, [&](size_t task, size_t) {
      const size_t share = task / tiles_;
      for (size_t chunk = chunks * share / shares; chunk < chunks * (share + 1) / shares; ++chunk)
        run_tile(context, task % tiles_, chunk * kChunkTokens);
    });
  }

 private:
  static constexpr size_t kTasksPerThread = 4;
  // With more, waiting for a tile takes little of its time, and the tokens need the cache.
  static constexpr size_t kMostTokensToFetchFor = 4 * kChunkTokens;

  // The input as a matrix prepares it. With n tokens, it starts n * offset bytes into the scratch.
  struct Form {
    const PackedMatrix* matrix;
    size_t offset;
  };

  struct Product {
    const PackedMatrix* matrix;
    std::span<const float> bias;
    std::optional<size_t> input_offset;  // of its form, unless it reads the input in place
    std::optional<float> factor;
    UnaryKernel activate = nullptr;
  };

  // A product or, with `combine`, a pairwise op of it and the partner or else the operand.
  struct Result {
    Product product;
    PairwiseKernel combine = nullptr;
    bool product_is_first = false;
    std::optional<Product> partner;
    Value operand;
    Value value;
    size_t first_tile = 0;
  };

  std::optional<size_t> find_form(const PackedMatrix& matrix) {
    if (matrix.reads_input_in_place()) return std::nullopt;
    for (const Form& form : forms_) {
      if (matrix.prepares_as(*form.matrix)) return form.offset;
    }
    forms_.push_back({&matrix, token_bytes_});
    token_bytes_ += round_up(matrix.token_bytes(), 64);
    return forms_.back().offset;
  }

  void absorb_pairwise(const Node& node) {
    Result& last = results_.back();
    last.combine = pairwise_kernel(rows_, node.op);
    last.product_is_first = node.inputs[0] == last.value;
    last.operand = node.inputs[last.product_is_first ? 1 : 0];
    const auto partner = std::ranges::find(results_, last.operand, &Result::value);
    if (partner == results_.end()) return;
    last.partner = partner->product;
    results_.erase(partner);
  }

  void prepare(const Form& form, const HostMatrix& x, std::byte* prepared) const {
    const PackedMatrix& matrix = *form.matrix;
    const size_t spans = matrix.spans();
    const size_t values = std::min(x.rows, kChunkTokens) * kColumnSpan;
    for_each_item(pool_, ceil_div(x.rows, kChunkTokens) * spans, values, [&](size_t item, size_t) {
      const size_t token = item / spans * kChunkTokens;
      const size_t tokens = std::min(kChunkTokens, x.rows - token);
      std::array<const float*, kChunkTokens> rows;
      for (size_t t = 0; t < tokens; ++t) rows[t] = x.row(token + t);
      matrix.prepare({rows.data(), tokens}, item % spans, prepared + token * matrix.token_bytes());
    });
  }

  void run_tile(const StepContext& context, size_t index, size_t token) const {
    const Result& result = *std::find_if(results_.rbegin(), results_.rend(), [&](const Result& candidate) {
      return candidate.first_tile <= index;
    });
    const size_t tile = index - result.first_tile;
    const size_t tile_rows = result.product.matrix->tile_rows();
    const size_t column = tile * tile_rows;
    const HostMatrix out = context.values[result.value];
    const size_t width = std::min(tile_rows, out.width - column);
    const size_t tokens = std::min(kChunkTokens, out.rows - token);

    // The last thing that is done to a product also moves it, if it has somewhere `to` go.
    const auto multiply = [&](const Product& by, TileSums& sums, std::optional<Target> to = {}) {
      const PackedMatrix& matrix = *by.matrix;
      Tile weights = matrix.tile(tile);
      weights.fetches_next = token == 0 && out.rows <= kMostTokensToFetchFor;
      if (by.input_offset) {
        const std::byte* chunk = context.scratch + out.rows * *by.input_offset + token * matrix.token_bytes();
        matrix.kernels.multiply(weights, chunk, tokens, sums.data());
      } else {
        const HostMatrix x = context.values[input_];
        matrix.kernels.multiply_floats(weights, x.row(token), x.width, tokens, sums.data());
      }
      const Source product{sums.data(), tile_rows};
      const Target same{sums.data(), tile_rows};
      const Target last = to.value_or(same);
      const bool activates = by.activate != nullptr;
      if (!by.bias.empty())
        rows_.add(product, {&by.bias[column], 0}, by.factor || activates ? same : last, tokens, width);
      if (by.factor) rows_.scale(product, *by.factor, activates ? same : last, tokens, width);
      if (activates) by.activate(product, last, tokens, width);
      if (to && by.bias.empty() && !by.factor && !activates) rows_.copy(product, last, tokens, width);
      return product;
    };
    TileSums sums;
    const Target target{out.row(token) + column, out.width};
    if (result.combine == nullptr) {
      multiply(result.product, sums, target);
      return;
    }
    const Source product = multiply(result.product, sums);
    TileSums partner_sums;
    const Source other = result.partner
                             ? multiply(*result.partner, partner_sums)
                             : Source{context.values[result.operand].row(token) + column, out.width};
    result.product_is_first ? result.combine(product, other, target, tokens, width)
                            : result.combine(other, product, target, tokens, width);
  }

  const RowKernels& rows_;
  ThreadPool& pool_;
  Value input_;
  std::vector<Form> forms_;
  size_t token_bytes_ = 0;  // of all the forms
  std::vector<Result> results_;
  size_t tiles_ = 0;  // of all the results
};

}  // namespace

std::unique_ptr<Step> make_linear_step(const StepSource& source, Segment nodes) {
  return std::make_unique<LinearStep>(source, nodes);
}

}  // namespace triga::cpu
