// Queues the kernels of one pass, step by step.
//
// With one row, a projection is one kernel. With more, its products are left unfinished, for the kernel that
// prepares the next step's input to finish on its way.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "devices/gpu/expert_plan.h"
#include "devices/gpu/kernels/rows.h"
#include "devices/gpu/parameters.h"
#include "devices/gpu/tuning.h"

namespace triga::gpu {

class Encoder {
 public:
  // The pass's fetch is the last thing queued. Of `memory`, it uses the stores.
  Encoder(Context& context, const Graph& graph, const SegmentPlan& plan, const Parameters& parameters,
          const Pass& pass, const StepMemory& memory)
      : context_(context),
        graph_(graph),
        plan_(plan),
        parameters_(parameters),
        pass_(pass),
        memory_(memory) {}

  void encode(const Step& step);
  // Puts every value that is still owed into memory.
  void flush();

 private:
  // A value that `args` would write, once it has its `combined`.
  struct Owed {
    Value value;
    RowArgs args;
  };

  // Neighbouring linears of one form.
  struct Run {
    Value first;
    Form form;
    MatrixStack stack;
  };

  // In encoder.cpp.
  template <class Args>
  void launch(Kernel<Args> kernel, LaunchShape shape, const Args& args) {
    // Kernels read the pass's description before they wait, so the first may not overlap its fetch.
    shape.early = std::exchange(has_launched_, true);
    context_.queue().launch(kernel, shape, args);
  }
  template <class T>
  T* scratch(size_t offset) const {
    return reinterpret_cast<T*>(context_.scratch() + offset);
  }
  float* memory_of(Value value) const { return scratch<float>(plan_.values[value.node]); }
  Source stored(Value value) const { return {memory_of(value), as_int(graph_[value].width)}; }
  size_t rows_of(Value value) const { return pass_.count(graph_[value].rows); }
  std::optional<RowArgs> take_owed(Value value);
  // A value from where it is: unfinished, if it is handed on. A flush() must follow.
  Source take(Value value);
  void launch_rows(RowArgs args, size_t rows);
  void add_norm(RowArgs& args, Value norm) const;
  void normalise(const Step& step, const Norm& norm);
  void embed(Value value, const op::Embed& op);
  void copy_rows(const RowCopyArgs& args, size_t rows);
  void encode_node(Value value);

  // In encode_projection.cpp.
  void project(const Step& step, const Projection& projection);
  std::vector<Run> runs_of(const Projection& projection) const;
  bool project_one_row(const Step& step, const Projection& projection, std::span<const Run> runs);
  const float* narrow_input(const Projection& projection);
  Source multiply(const Run& run, size_t rows, size_t width, float* product);
  void multiply_densely(const Run& run, DenseProduct whole);

  // In encode_attention.cpp.
  void attend(const Step& step, const Attention& attention);
  void attend_to_spans(AttentionArgs args, std::span<const Span> spans, size_t longest);
  HeadInput head_input(Source source, std::optional<Value> norm, std::optional<Value> rope) const;

  // In encode_recurrence.cpp.
  const StatePool& pool_of(const StatePart& part) const;
  void convolve(const Step& step, const Convolution& convolution);
  void apply_delta_rule(Value value, const op::DeltaRule& op);

  // In encode_experts.cpp.
  struct Experts;
  void mix(const Step& step, const Mixture& mixture);
  Source multiply_choices(const Experts& experts);
  void multiply_groups(const Experts& experts);

  Context& context_;
  const Graph& graph_;
  const SegmentPlan& plan_;
  const Parameters& parameters_;
  const Pass& pass_;
  const StepMemory& memory_;

  bool has_launched_ = false;
  std::vector<Owed> owed_;
  std::optional<Value> narrowed_;  // by attention, which left it in F16 alone
};

}  // namespace triga::gpu
