#include "devices/ggml/stream.h"

#include <algorithm>
#include <array>

#include "base/stopwatch.h"
#include "devices/ggml/ggml_log.h"

namespace triga::bridge {

void OpGraph::order(std::span<ggml_tensor* const> roots, size_t outside_tensors) {
  const size_t size = arena.tensors().size() + outside_tensors + 1;
  context = make_context(ggml_graph_overhead_custom(size, false));
  ops = ggml_new_graph_custom(context.get(), size, false);
  for (ggml_tensor* root : roots) ggml_build_forward_expand(ops, root);
}

Stream::Stream(Accelerator& device)
    : device_(device), last_call_times_(device.extension<LastCallTimes>("ggml_backend_last_call_times")) {
  restart();
  scratch_ = ggml_gallocr_new(ggml_backend_dev_buffer_type(device.handle()));
  ggml_backend_dev_props properties{};
  ggml_backend_dev_get_props(device.handle(), &properties);
  is_async_ = properties.caps.async;
}

Stream::~Stream() {
  device_.release([&] {
    device_.count_resize(scratch_bytes_, 0);
    ggml_gallocr_free(scratch_);
  });
  device_.release([&] { ggml_backend_free(backend_); });
}

void Stream::restart() {
  ggml_backend_free(std::exchange(backend_, nullptr));
  backend_ = ggml_backend_dev_init(device_.handle(), nullptr);
  if (backend_ == nullptr) device_.lose("it cannot be opened" + take_ggml_error());
}

void Stream::place(OpGraph& graph) {
  if (graph.placed_in == era_) return;
  if (graph.serial == 0) graph.serial = ++serials_;
  const std::vector<ggml_tensor*> tensors = graph.arena.tensors();
  for (ggml_tensor* tensor : tensors) {
    tensor->buffer = nullptr;
    tensor->data = nullptr;
    tensor->extra = nullptr;
  }
  const uint64_t old_era = era_++;  // so that after a failure no graph counts as placed
  const bool placed =
      ggml_gallocr_reserve(scratch_, graph.ops) && ggml_gallocr_alloc_graph(scratch_, graph.ops);
  const size_t bytes = ggml_gallocr_get_buffer_size(scratch_, 0);
  const bool moved = bytes != scratch_bytes_;
  device_.count_resize(std::exchange(scratch_bytes_, bytes), bytes);
  if (!placed) device_.fail_to_allocate("the values of this step");

  // Other graphs keep their addresses, unless the memory was made anew, or the back end keeps a record for
  // each tensor, as OpenCL does: placing a graph takes back the earlier records.
  const bool has_records =
      std::ranges::any_of(tensors, [](const ggml_tensor* t) { return t->extra != nullptr; });
  const bool is_one_buffer =  // of several, one may have been made anew while their total stayed the same
      bytes <= ggml_backend_buft_get_max_size(ggml_backend_dev_buffer_type(device_.handle())) / 2;
  if (!moved && !has_records && is_one_buffer) era_ = old_era;
  graph.placed_in = era_;
}

void Stream::compute(const OpGraph& graph, bool fuse, CallReport& report) {
  if (fuse) {
    prepare_for(graph.serial);
    return submit(graph.ops, report);
  }
  const Context context = make_context(ggml_graph_overhead_custom(1, false));
  ggml_cgraph* single = ggml_new_graph_custom(context.get(), 1, false);
  for (ggml_tensor* op : std::span(ggml_graph_nodes(graph.ops), ggml_graph_n_nodes(graph.ops))) {
    if (!is_computed(op)) continue;
    ggml_graph_clear(single);
    ggml_graph_add_node(single, op);
    prepare_for(++serials_);
    submit(single, report);
  }
}

// ggml reuses Vulkan's descriptor sets, and an op overwrites only the bindings that it has. Lavapipe (Mesa
// 22) counts references through the others too, which corrupts the heap if their buffers have been freed. So
// there a different graph gets new sets.
void Stream::prepare_for(uint64_t serial) {
  const uint64_t last = std::exchange(last_serial_, serial);
  if (device_.info().software && last != 0 && last != serial) restart();
}

void Stream::submit(ggml_cgraph* ops, CallReport& report) {
  take_ggml_error();
  Stopwatch watch;
  const ggml_status status = ggml_backend_graph_compute_async(backend_, ops);
  const double sending = watch.lap();
  // Before the wait, in which Hexagon would abort.
  if (status != GGML_STATUS_SUCCESS && status != GGML_STATUS_ALLOC_FAILED)
    device_.lose(ggml_status_to_string(status) + take_ggml_error());
  ggml_backend_synchronize(backend_);
  const double waiting = watch.lap();
  if (status == GGML_STATUS_ALLOC_FAILED) device_.fail_to_allocate("its own work in this step");

  std::array<double, 4> seconds{};
  if (last_call_times_ == nullptr || !last_call_times_(backend_, seconds.data())) {
    seconds = {-1, is_async_ ? sending : -1, is_async_ ? waiting : sending + waiting, -1};
  }
  const std::array parts = {&report.quantize, &report.submit, &report.compute, &report.dequantize};
  for (size_t part = 0; part < parts.size(); ++part) {
    if (seconds[part] >= 0) *parts[part] = parts[part]->value_or(0) + seconds[part];
  }
  ++report.submits;
}

}  // namespace triga::bridge
