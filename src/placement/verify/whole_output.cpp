#include "placement/verify/whole_output.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <random>

#include "base/arithmetic.h"
#include "base/error.h"
#include "placement/layer_split.h"
#include "placement/placed_graph.h"
#include "placement/verify/error_model.h"
#include "placement/verify/experts_error.h"
#include "placement/verify/sample.h"

namespace triga::verify {
namespace {

// Over the error of one run with noise, which is a single draw from a long-tailed spread.
constexpr double kMargin = 4;
constexpr size_t kMaxCulprits = 4;

// The largest of any token, relative to its expected row. One that is not finite counts as kNotFinite.
double worst_error(const Matrix& actual, const Matrix& expected) {
  constexpr double kNotFinite = 1e9;
  double worst = 0;
  for (size_t t = 0; t < expected.rows(); ++t) {
    double errors = 0;
    double norm = 0;
    for (size_t i = 0; i < expected.width; ++i) {
      const double want = expected.row(t)[i];
      errors += std::pow(actual.row(t)[i] - want, 2);
      norm += want * want;
    }
    if (std::isfinite(norm) && norm > 0)
      worst = std::max(worst, std::isfinite(errors) ? std::sqrt(errors / norm) : kNotFinite);
  }
  return worst;
}

// For a device that outlives the placement.
std::shared_ptr<Device> borrowed(Device& device) { return {std::shared_ptr<Device>(), &device}; }

class WholeModel {
 public:
  struct Run {
    double error = 0;
    std::vector<size_t> offloaded;
    std::vector<std::vector<Arithmetic>> arithmetic;  // by node: each that it was run in
  };

  WholeModel(const Bench& bench, Device& host, const Graph& graph, const NodeValues& exact)
      : bench_(bench),
        host_(host),
        graph_(graph),
        exact_(exact),
        expected_(*exact.back()),
        sample_(sample_for(graph, bench.settings.stage)) {}

  // On as many layers as the device has room for.
  Run run(const std::vector<bool>& quarantined) {
    while (true) {
      bench_.tell(Alive{});
      try {
        PlacedGraph placed(graph_, placement(quarantined));
        Run result{worst_error(compute(placed), expected_)};
        describe(placed, result);
        return result;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kOutOfMemory || layers_ == 0U) throw;
        layers_ = layers_.value_or(Tiers(graph_).layers) / 2;
      }
    }
  }

  // Rounding errors are not independent once they have passed through many layers, so they are not summed but
  // tried: the reference runs with noise of each node's own variance added to its result. One run
  // would seldom change the same choices of experts as the device has, so it changes all that are close.
  double tolerance(const std::vector<std::vector<Arithmetic>>& arithmetic) const {
    Activations noisy = sample_;
    const NodeValues none(graph_.nodes.size());
    std::mt19937 random(1);
    for (size_t node = graph_.body().begin; node < graph_.nodes.size(); ++node) {
      bench_.tell(Alive{});
      if (const auto* mix = std::get_if<op::MixExperts>(&graph_.nodes[node].op)) {
        const Value scores = graph_.nodes[node].inputs[1];
        noisy.set(scores, tip_near_ties(*mix, *exact_[scores.node], noisy[scores], kMargin));
      }
      noisy.set({node}, bench_.oracle.evaluate(graph_, {node}, noisy));
      Matrix value = noisy[{node}];
      std::vector<float> variances(value.values.size());
      for (const Arithmetic& each : arithmetic[node]) {
        std::ranges::transform(variances,
                               variance_of(graph_, {node}, noisy, none, each, bench_.oracle).values,
                               variances.begin(), [](float a, float b) { return std::max(a, b); });
      }
      for (size_t i = 0; i < variances.size(); ++i)
        value.values[i] += (random() % 2 == 0 ? 1 : -1) * std::sqrt(variances[i]);
      noisy.set({node}, std::move(value));
      noisy.drop_before(graph_, node);
    }
    // Past 1 the output may as well be anything, but it must still be finite.
    return kMargin * std::min(worst_error(noisy[graph_.result()], expected_), 1.0);
  }

  // The offloaded node with which the output goes wrong, as they are let on to the device in order.
  std::optional<size_t> bisect(const std::vector<bool>& quarantined, Run failure) {
    // Any of them may now be on the host, whose arithmetic can be the coarser.
    for (const size_t node : failure.offloaded) add_arithmetic(failure, host_, node, sample_.tokens());
    const double allowed = tolerance(failure.arithmetic);
    if (failure.error <= allowed || failure.offloaded.empty()) return std::nullopt;

    size_t right = 0;  // how many of them may be on the device
    for (size_t wrong = failure.offloaded.size(); wrong - right > 1;) {
      const size_t middle = (right + wrong) / 2;
      std::vector<bool> withheld = quarantined;
      for (const size_t node : std::span(failure.offloaded).subspan(middle)) withheld[node] = true;
      (run(withheld).error <= allowed ? right : wrong) = middle;
    }
    return failure.offloaded[right];
  }

 private:
  Placement placement(const std::vector<bool>& quarantined) const {
    Placement result{
        .is_encoder = sample_.is_of_encoder(),
        .is_policy_stage = sample_.policy || bench_.settings.stage.is_policy_stage,
        .offload_layers = layers_,
        .kv_format = bench_.oracle.kv_format(),
        .step_tokens = sample_.tokens(),
        .step_outputs = sample_.tokens() / graph_.merged_rows(),
        .context_tokens = blocks_each() * sample_.lengths.size() * bench_.oracle.kv_format().block_tokens,
        .batch_invariant = bench_.settings.batch_invariant};
    if (bench_.device.info().is_accelerator()) result.devices.push_back({borrowed(host_)});
    result.devices.push_back({borrowed(bench_.device)});
    for (size_t node = 0; node < quarantined.size(); ++node) {
      if (quarantined[node]) result.devices.back().quarantined.insert(graph_.nodes[node].name);
    }
    return result;
  }

  size_t blocks_each() const {
    return ceil_div(sample_.memory_of(0) + std::ranges::max(sample_.lengths),
                    bench_.oracle.kv_format().block_tokens);
  }

  // One prefill of all but each sequence's last token, and then a decode step for each of those. Other stages
  // take each sequence whole.
  std::vector<Step> steps() const {
    std::vector<Step> all(sample_.runs_whole() ? 0 : 1);
    for (size_t sequence = 0; sequence < sample_.lengths.size(); ++sequence) {
      const size_t length = sample_.lengths[sequence];
      const size_t before = sample_.runs_whole() ? 0 : length - 1;
      if (before != 0) all[0].pieces.push_back({sequence, 0, before});
      all.push_back({{{sequence, before, length - before}}});
    }
    return all;
  }

  // As an encoder or a prefix would give it.
  std::vector<float> memory_rows(size_t sequence) const {
    std::vector<Matrix> parts;
    for (const op::PagedAttention& part : graph_.kv_parts()) {
      if (!part.is_given_memory()) continue;
      KeysAndValues memory = sample_memory(part, sample_, sequence);
      parts.push_back(std::move(memory.keys));
      parts.push_back(std::move(memory.values));
    }
    std::vector<float> rows;
    for (size_t slot = 0; slot < sample_.memory_of(sequence); ++slot) {
      for (const Matrix& part : parts) std::ranges::copy(part.row(slot), std::back_inserter(rows));
    }
    return rows;
  }

  Matrix compute(PlacedGraph& placed) const {
    std::vector<uint32_t> blocks(blocks_each() * sample_.lengths.size());
    std::iota(blocks.rbegin(), blocks.rend(), 0);
    const KvFormat format = bench_.oracle.kv_format();
    const std::unique_ptr<PlacedKv> kv = placed.make_kv(
        format,
        {.blocks = blocks.size(), .slots = sample_.lengths.size(), .spare_slots = sample_.lengths.size()});
    StepWorkspace workspace = placed.make_workspace(sample_.tokens());
    const auto blocks_of = [&](size_t sequence) {
      return std::span(blocks).subspan(sequence * blocks_each(), blocks_each());
    };
    for (size_t sequence = 0; sample_.memory_of(0) != 0 && sequence < sample_.lengths.size(); ++sequence)
      placed.write_memory(*kv, {blocks_of(sequence), 0, sample_.memory_of(sequence)},
                          memory_rows(sequence).data());

    Matrix output(sample_.tokens(), expected_.width);
    for (const Step& step : steps()) {
      bench_.tell(Alive{});
      const StepBatch rows(sample_, step, format.block_tokens);
      Batch batch = rows.batch();
      // A sequence keeps its blocks and its slot from step to step.
      std::vector<BatchSequence> sequences(batch.sequences.begin(), batch.sequences.end());
      for (size_t i = 0; i < sequences.size(); ++i) {
        const size_t sequence = step.pieces[i].sequence;
        sequences[i].blocks = blocks_of(sequence).first(sequences[i].blocks.size());
        sequences[i].state_from = sequences[i].state_to = static_cast<uint32_t>(sequence);
      }
      batch.sequences = sequences;
      const std::span<const size_t> tokens = rows.tokens(Rows::kTokens);
      std::vector<std::vector<float>> values;
      std::vector<float*> inputs(graph_.body().begin);
      for (size_t node = 0; node < inputs.size(); ++node)
        inputs[node] = values.emplace_back(sample_[{node}].pick(tokens).values).data();
      batch.inputs = inputs;

      const size_t merged = graph_.merged_rows();
      Matrix result(step.rows() / merged, output.width, NAN);
      placed.run(batch, workspace, *kv, result.values.data());
      for (size_t i = 0; i < tokens.size(); ++i)
        std::ranges::copy(result.row(i / merged), output.row(tokens[i]).begin());
    }
    bench_.tell_memory();
    return output;
  }

  void add_arithmetic(Run& run, const Device& device, size_t node, size_t rows) const {
    const Arithmetic declared = device.arithmetic(graph_.nodes[node], {rows, bench_.oracle.kv_format()});
    if (std::ranges::count(run.arithmetic[node], declared) == 0) run.arithmetic[node].push_back(declared);
  }

  void describe(const PlacedGraph& placed, Run& run) const {
    run.arithmetic.resize(graph_.nodes.size());
    const std::vector<Step> all = steps();
    for (size_t node = graph_.body().begin; node < graph_.nodes.size(); ++node) {
      bool is_offloaded = false;
      const size_t merged = graph_.nodes[node].rows == Rows::kOutputs ? graph_.merged_rows() : 1;
      for (const size_t rows : {all.back().rows(), all.front().rows()}) {
        const size_t device =
            placed.route(rows >= placed.prefill_rows() ? kPrefill : kDecode).assignment()[node].device;
        add_arithmetic(run, *placed.placement().devices[device].device, node, rows / merged);
        is_offloaded |= device != kHost;
      }
      if (is_offloaded) run.offloaded.push_back(node);
    }
  }

  const Bench& bench_;
  Device& host_;
  const Graph& graph_;
  const NodeValues& exact_;
  const Matrix& expected_;
  Activations sample_;
  std::optional<size_t> layers_;
};

}  // namespace

void check_whole_output(const Bench& bench, Device& host, const Graph& graph, const NodeValues& expected,
                        const CheckLog& log) {
  WholeModel model(bench, host, graph, expected);
  for (size_t culprits = 0;; ++culprits) {
    const std::vector<bool> quarantined = log.quarantine();
    const WholeModel::Run run = model.run(quarantined);
    const OutputCompared output{run.error, model.tolerance(run.arithmetic)};
    bench.tell(output);
    if (output.passed() || culprits == kMaxCulprits) return;

    const std::optional<size_t> culprit = model.bisect(quarantined, run);
    if (!culprit) return;
    bench.tell(Finding{.nodes = {*culprit, *culprit + 1},
                       .condition = Fault::Condition::kFusion,
                       .detail = "only when it runs with the rest of the model",
                       .error = output.error,
                       .tolerance = output.tolerance,
                       .in_whole_model = true});
  }
}

}  // namespace triga::verify
