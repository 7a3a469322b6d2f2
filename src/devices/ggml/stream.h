// A ggml back end's queue of work, and the scratch memory that all graphs sent to it share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <ggml-alloc.h>

#include "devices/ggml/accelerator.h"

namespace triga::bridge {

// Ops in order, and the tensors that they make.
struct OpGraph {
  TensorArena arena;
  Context context;
  ggml_cgraph* ops = nullptr;
  uint64_t serial = 0;                // given when it is first placed
  std::optional<uint64_t> placed_in;  // the era of the scratch memory that its tensors point into

  // `outside_tensors` is at least the number that the ops read and the arena does not hold.
  void order(std::span<ggml_tensor* const> roots, size_t outside_tensors);
};

// Its functions are called within Accelerator::use.
class Stream {
 public:
  explicit Stream(Accelerator& device);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Makes the back end drop what it has cached. Graphs stay as they are.
  void restart();

  // Gives the graph's tensors memory, unless they still have it. Any other graph's contents are then void.
  void place(OpGraph& graph);

  // One submit, or one for each op if `fuse` is false. It returns when the results are complete.
  void compute(const OpGraph& graph, bool fuse, CallReport& report);

 private:
  // Optional: {quantise, submit, compute, dequantise} of the last graph, in seconds; negative where unknown.
  using LastCallTimes = bool(ggml_backend_t backend, double* seconds);

  void prepare_for(uint64_t serial);
  void submit(ggml_cgraph* ops, CallReport& report);

  Accelerator& device_;
  ggml_backend_t backend_ = nullptr;
  ggml_gallocr_t scratch_ = nullptr;
  size_t scratch_bytes_ = 0;
  uint64_t era_ = 0;
  uint64_t serials_ = 0;
  uint64_t last_serial_ = 0;  // of the graph last sent
  bool is_async_ = false;
  LastCallTimes* last_call_times_;
};

}  // namespace triga::bridge
