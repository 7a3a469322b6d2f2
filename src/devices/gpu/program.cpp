#include "devices/gpu/program.h"

#include <algorithm>
#include <cstring>
#include <list>

#include "devices/gpu/draws.h"
#include "devices/gpu/encoder.h"
#include "devices/gpu/kv_store.h"
#include "devices/gpu/state_store.h"

namespace triga::gpu {
namespace {

// All that a decode pass's launches depend on. The rest is read from its description when they run.
struct RecordingKey {
  size_t tokens = 0;
  size_t outputs = 0;
  Drawing drawing = Drawing::kNone;
  const char* scratch = nullptr;
  size_t description_moves = 0;
  std::vector<uint64_t> stores;  // of each KV part, and then of each part of the state

  bool operator==(const RecordingKey&) const = default;
};

class GpuProgram final : public Program {
 public:
  GpuProgram(const DeviceInfo& device, Context& context, WeightStore& weights, const Graph& graph,
             Segment segment, const CompileOptions& options)
      : device_(device),
        context_(context),
        graph_(graph),
        plan_(context.card(), graph, segment, options),
        parameters_(context, weights, graph, plan_),
        use_(graph, segment),
        cutter_(use_, plan_.capacity) {
    take_memory(plan_);
    size_t staged_bytes = 0;
    for (const Value value : plan_.entering) staged_bytes += kMostStagedRows * row_bytes(value);
    if (staged_bytes != 0) staged_ = context.allocate_mapped(staged_bytes);
    for (const Node& node : std::span(graph.nodes).subspan(segment.begin, segment.size())) {
      if (const auto* op = std::get_if<op::PagedAttention>(&node.op)) kv_parts_.push_back(op->part);
      if (const std::optional<StatePart> state = node.state()) state_parts_.push_back(state->part);
    }
  }

  bool draws_tokens() const override { return plan_.draws_tokens; }

  void run(const Batch& batch, const StepMemory& memory) override {
    context_.reserve_scratch(plan_.bytes);  // it is gone if another program failed to enlarge it
    const std::span<const Capacity> sizes = cutter_.cut(batch);
    make_room(sizes);
    Pass pass;
    for (const Capacity size : sizes) {
      pass = writer_->write(batch, memory.draws, pass, size);
      const size_t bytes_in = upload(pass, memory);
      if (memory.observer != nullptr) {
        run_observed(pass, memory, bytes_in, pass.first_token + pass.tokens == batch.tokens());
        continue;
      }
      if (pass.is_decode && pass.tokens <= most_recorded_tokens_) {
        recording_of(pass, memory).replay();
      } else {
        encode(pass, memory);
      }
      collect(pass, memory);
    }
  }

 private:
  static constexpr size_t kMostRecordings = 64;
  static constexpr size_t kMostStagedRows = 64;

  // If it throws, the program is as it was.
  void take_memory(const SegmentPlan& plan) {
    context_.reserve_scratch(plan.bytes);
    auto writer = std::make_unique<PassWriter>(context_, plan.capacity, plan.invariant, use_);
    if (plan.draws_tokens) drawn_ = context_.allocate_mapped(plan.capacity.outputs * sizeof(int32_t));
    recordings_.clear();
    writer_ = std::move(writer);
    if (plan.least_blas_tokens != SIZE_MAX && context_.blas() != nullptr)
      most_recorded_tokens_ = plan.least_blas_tokens - 1;
  }

  void make_room(std::span<const Capacity> passes) {
    Capacity room = plan_.capacity;
    for (const Capacity size : passes)
      room = {std::max(room.tokens, size.tokens), std::max(room.outputs, size.outputs)};
    if (room == plan_.capacity) return;
    SegmentPlan larger = plan_.enlarged(context_.card(), graph_, room);
    take_memory(larger);
    plan_ = std::move(larger);
  }

  char* memory_of(Value value) const { return context_.scratch() + plan_.values[value.node]; }
  size_t row_bytes(Value value) const { return graph_[value].width * sizeof(float); }
  float* host_row(Value value, const Pass& pass, const StepMemory& memory, size_t row) const {
    return memory.boundary[value.node] + (pass.first(graph_[value].rows) + row) * graph_[value].width;
  }

  // A few rows go through mapped memory, from which a copy needs no wait.
  size_t upload(const Pass& pass, const StepMemory& memory) {
    size_t total = 0;
    for (const Value value : plan_.entering) {
      const size_t bytes = pass.count(graph_[value].rows) * row_bytes(value);
      if (bytes == 0) continue;
      const void* from = host_row(value, pass, memory, 0);
      if (pass.tokens <= kMostStagedRows) from = std::memcpy(staged_.get() + total, from, bytes);
      context_.queue().upload(memory_of(value), from, bytes);
      total += bytes;
    }
    return total;
  }

  // Waits for the pass, and gives the bytes that came back.
  size_t collect(const Pass& pass, const StepMemory& memory) {
    context_.queue().wait();
    size_t total = 0;
    for (const Value value : plan_.escaping) {
      const size_t rows = pass.count(graph_[value].rows);
      const bool has_draws = value == graph_.result() && pass.drawing != Drawing::kNone;
      const auto is_drawn = [&](size_t row) {
        return has_draws && memory.draws[pass.first_output + row].wanted;
      };
      for (size_t begin = 0, end = 0; begin < rows; begin = end + 1) {
        for (end = begin; end < rows && !is_drawn(end);) ++end;
        const size_t bytes = (end - begin) * row_bytes(value);
        if (bytes != 0)
          context_.queue().download(host_row(value, pass, memory, begin),
                                    memory_of(value) + begin * row_bytes(value), bytes);
        if (end < rows) memory.draws[pass.first_output + end].token = drawn()[end];
        total += bytes;
      }
    }
    return total;
  }

  int32_t* drawn() const { return reinterpret_cast<int32_t*>(drawn_.get()); }

  void finish(Encoder& encoder, const Pass& pass) {
    encoder.flush();
    if (pass.drawing == Drawing::kNone) return;
    const Value logits = graph_.result();
    launch_draws(context_.queue(), context_.card(),
                 {reinterpret_cast<const float*>(memory_of(logits)), pass.outputs, graph_[logits].width,
                  pass.draws, pass.drawing == Drawing::kGreedy, drawn(),
                  context_.scratch() + plan_.draw_scratch, context_.counters()});
  }

  void encode(const Pass& pass, const StepMemory& memory) {
    writer_->launch_fetch();
    Encoder encoder(context_, graph_, plan_, parameters_, pass, memory);
    for (const Step& step : plan_.steps) encoder.encode(step);
    finish(encoder, pass);
  }

  // Each step is timed alone, so none overlaps the next. Earlier passes of a batch are added to its last.
  void run_observed(const Pass& pass, const StepMemory& memory, size_t bytes_in, bool reports) {
    if (pass.first_token == 0) calls_.assign(plan_.steps.size(), {});
    calls_.front().bytes_in += bytes_in;
    writer_->launch_fetch();
    Encoder encoder(context_, graph_, plan_, parameters_, pass, memory);
    for (size_t index = 0; index < calls_.size(); ++index) {
      CallReport& call = calls_[index];
      const bool is_last = index + 1 == calls_.size();
      ++call.submits;
      call.compute = call.compute.value_or(0) + context_.queue().time([&] {
        encoder.encode(plan_.steps[index]);
        if (is_last) finish(encoder, pass);
      });
      if (is_last) call.bytes_out += collect(pass, memory);
      if (reports) memory.observer->step_finished(device_, plan_.steps[index].nodes, &call);
    }
  }

  Recording& recording_of(const Pass& pass, const StepMemory& memory) {
    key_ = {pass.tokens,        pass.outputs,     pass.drawing,
            context_.scratch(), writer_->moves(), std::move(key_.stores)};
    key_.stores.clear();
    for (const size_t part : kv_parts_)
      key_.stores.push_back(static_cast<const GpuKvStore&>(*memory.kv[part]).serial());
    for (const size_t part : state_parts_)
      key_.stores.push_back(static_cast<const GpuStateStore&>(*memory.state[part]).serial());
    const auto found = std::ranges::find(recordings_, key_, &Recorded::first);
    if (found != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, found);
    } else {
      if (recordings_.size() == kMostRecordings) recordings_.pop_back();
      recordings_.emplace_front(key_, context_.queue().record([&] { encode(pass, memory); }));
    }
    return *recordings_.front().second;
  }

  using Recorded = std::pair<RecordingKey, std::unique_ptr<Recording>>;

  const DeviceInfo& device_;
  Context& context_;
  const Graph& graph_;
  SegmentPlan plan_;
  Parameters parameters_;
  BatchUse use_;
  PassCutter cutter_;
  std::unique_ptr<PassWriter> writer_;
  Buffer staged_;
  Buffer drawn_;
  std::vector<size_t> kv_parts_;
  std::vector<size_t> state_parts_;
  size_t most_recorded_tokens_ = SIZE_MAX;  // the vendor's library is kept out of recordings
  RecordingKey key_;
  std::list<Recorded> recordings_;  // the last used first
  std::vector<CallReport> calls_;   // by step
};

}  // namespace

std::unique_ptr<Program> make_program(const DeviceInfo& device, Context& context, WeightStore& weights,
                                      const Graph& graph, Segment segment, const CompileOptions& options) {
  return std::make_unique<GpuProgram>(device, context, weights, graph, segment, options);
}

}  // namespace triga::gpu
