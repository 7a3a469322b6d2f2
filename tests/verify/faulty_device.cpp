#include "verify/faulty_device.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/float16.h"
#include "placement/verify/checker.h"

namespace triga::test {
namespace {

void round_rows(std::span<float> values, size_t width, Precision precision) {
  if (precision == Precision::kF32) return;
  if (precision == Precision::kF16 || precision == Precision::kBF16) {
    for (float& x : values)
      x = precision == Precision::kF16 ? f16_to_float(float_to_f16(x)) : bf16_to_float(float_to_bf16(x));
    return;
  }
  const size_t group = precision == Precision::kInt8Rows ? width : 32;
  for (size_t first = 0; first < values.size(); first += group) {
    float step = 1e-30F;
    for (const float x : values.subspan(first, group)) step = std::max(step, std::abs(x) / 127);
    for (float& x : values.subspan(first, group)) x = std::round(x / step) * step;
  }
}

class FaultyProgram final : public Program {
 public:
  FaultyProgram(const Faults& faults, Device& reference, const Graph& graph, Segment call, bool fused)
      : faults_(faults), reference_(reference), graph_(graph), call_(call), fused_(fused) {
    if (!faults.misreads_op) return;
    for (Node& node : misread_.emplace(graph).nodes) faults.misreads_op(node.op);
  }

  void run(const Batch& batch, const StepMemory& memory) override {
    std::vector<std::vector<float>> held(graph_.nodes.size());
    std::vector<float*> values(memory.boundary.begin(), memory.boundary.end());
    for (size_t index = call_.begin; index < call_.end; ++index) {
      const Node& node = graph_.nodes[index];
      const size_t rows = batch.count(node.rows);
      held[index].resize(rows * node.width);
      values[index] = held[index].data();

      std::vector<float*> boundary = values;
      std::vector<float> rounded;
      if (multiplies(node)) {
        const Value x = node.inputs[0];
        rounded.assign(values[x.node], values[x.node] + rows * graph_[x].width);
        round_rows(rounded, graph_[x].width, faults_.actual_inputs);
        boundary[x.node] = rounded.data();
      }
      std::vector<BatchSequence> sequences(batch.sequences.begin(), batch.sequences.end());
      for (BatchSequence& sequence : sequences) {
        if (faults_.misreads) faults_.misreads(node, sequence);
      }
      if (node.state()) {
        for (const BatchSequence& sequence : sequences)
          run_with_state(index, batch, sequence, boundary, memory);
      } else {
        Batch as_read = batch;
        as_read.sequences = sequences;
        reference_.compile(misread_ ? *misread_ : graph_, {index, index + 1}, {})
            ->run(as_read, {{}, memory.kv, boundary});
      }
      if (faults_.on_device) faults_.on_device({graph_, index, call_, fused_, batch, held[index]});

      if (!graph_.escapes({index}, call_)) continue;
      const std::span<float> copy(memory.boundary[index], held[index].size());
      std::ranges::copy(held[index], copy.begin());
      if (faults_.on_read) faults_.on_read({graph_, index, call_, fused_, batch, copy});
    }
  }

 private:
  // A token at a time, with a rounding after each.
  void run_with_state(size_t index, const Batch& batch, const BatchSequence& sequence,
                      std::span<float* const> values, const StepMemory& memory) {
    const Node& node = graph_.nodes[index];
    const StatePart part = *node.state();
    const std::unique_ptr<Program> program = reference_.compile(graph_, {index, index + 1}, {});
    std::vector<float> state(part.floats);
    for (size_t i = 0; i < sequence.rows; ++i) {
      const size_t row = sequence.first_row + i;
      std::vector<float*> boundary(values.size());
      std::vector<std::vector<float>> inputs;
      for (const Value input : node.inputs) {
        const size_t width = graph_[input].width;
        inputs.emplace_back(values[input.node] + row * width, values[input.node] + (row + 1) * width);
        round_rows(inputs.back(), width, faults_.actual_state);
        boundary[input.node] = inputs.back().data();
      }
      boundary[index] = values[index] + row * node.width;
      const BatchSequence token{.rows = 1,
                                .cached = sequence.cached + i,
                                .state_from = i == 0 ? sequence.state_from : sequence.state_to,
                                .state_to = sequence.state_to};
      program->run({batch.token_ids.subspan(row, 1), batch.positions.subspan(row, 1), {&token, 1}},
                   {.boundary = boundary, .state = memory.state});
      round_rows({boundary[index], node.width}, node.width, faults_.actual_state);

      memory.state[part.part]->read(part, sequence.state_to, state.data());
      round_rows(state, part.floats, faults_.actual_state);
      if (faults_.on_state && i + 1 == sequence.rows) faults_.on_state(node, state);
      memory.state[part.part]->write(part, sequence.state_to, state.data());
    }
  }

  const Faults& faults_;
  Device& reference_;
  const Graph& graph_;
  Segment call_;
  bool fused_;
  std::optional<Graph> misread_;
};

}  // namespace

bool Computed::absorbs(std::string_view op) const {
  return fused && index > call.begin && graph.nodes[index - 1].op_name() == op &&
         std::ranges::count(node().inputs, Value{index - 1}) != 0;
}

void Computed::perturb(float error) const {
  for (size_t i = 0; i < values.size(); ++i) values[i] *= i % 3 == 0 ? 1 + error : 1 - error;
}

std::unique_ptr<Program> FaultyDevice::compile(const Graph& graph, Segment segment,
                                               const CompileOptions& options) {
  return std::make_unique<FaultyProgram>(faults_, *reference_, graph, segment, options.fuse);
}

verify::Report check(Device& device, const Graph& graph, const verify::Settings& settings) {
  return verify::supervise(graph, settings.depth,
                           [&](const verify::CheckLog& so_far, const verify::Listener& listener) {
                             verify::check_device(device, graph, settings, so_far, listener);
                             return std::nullopt;
                           });
}

}  // namespace triga::test
