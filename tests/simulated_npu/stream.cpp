#include "simulated_npu/stream.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "simulated_npu/event_log.h"
#include "simulated_npu/faults.h"
#include "simulated_npu/ops.h"
#include "simulated_npu/pace.h"
#include "simulated_npu/settings.h"
#include "simulated_npu/support.h"

namespace npu {
namespace {

struct Stream {
  Session& session;
  ggml_backend backend;
  std::map<const void*, std::string> packed_weights;  // ORK's: by address, the first bytes of each

  // Of the last submit.
  std::vector<const ggml_tensor*> ops;
  Conversions conversions;
  double seconds = 0;
};

Stream& stream_of(ggml_backend_t backend) { return *static_cast<Stream*>(backend->context); }

// The real ORK packs the weight at an address once, and would go on multiplying by that one.
void expect_packed_weight(Stream& stream, const ggml_tensor* weight) {
  const std::string_view first_bytes(reinterpret_cast<const char*>(locate(weight)),
                                     std::min<size_t>(ggml_nbytes(weight), 64));
  if (stream.packed_weights.try_emplace(weight->data, first_bytes).first->second != first_bytes) {
    GGML_ABORT("simulated NPU: %s lies where another weight was packed from", weight->name);
  }
}

void take_ops(Stream& stream, ggml_cgraph* graph) {
  stream.ops.clear();
  for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
    const ggml_tensor* op = ggml_graph_node(graph, i);
    if (needs_no_work(op) || (op->flags & GGML_TENSOR_FLAG_COMPUTE) == 0) continue;
    if (!supports(stream.session, op)) {
      GGML_ABORT("simulated NPU: %s was given %s (%s), which it refuses or cannot reach",
                 stream.session.name.c_str(), op->name, ggml_op_desc(op));
    }
    if (settings().chip == Chip::kOrk) expect_packed_weight(stream, op->src[0]);
    stream.ops.push_back(op);
  }
}

void log_submit(const Stream& stream) {
  std::vector<Record> ops;
  for (const ggml_tensor* op : stream.ops) {
    std::vector<Record> sources;
    for (const ggml_tensor* source : op->src) {
      if (source != nullptr) sources.emplace_back().tensor(source).flag("repack", is_repacked(source));
    }
    Record& record = ops.emplace_back();
    record.text("op", ggml_op_name(op->op)).tensor(op).number("rows", rows_of(op)).list("sources", sources);
  }
  Record().text("device", stream.session.name).list("ops", ops).log_as("submit");
}

ggml_status submit(ggml_backend_t backend, ggml_cgraph* graph) {
  static std::atomic<int> submits = 0;
  if (++submits > settings().lost_after) return GGML_STATUS_FAILED;

  const double started = now();
  Stream& stream = stream_of(backend);
  take_ops(stream, graph);
  if (logging()) log_submit(stream);

  stream.conversions = {};
  double done = started + settings().submit_seconds;
  const ggml_tensor* previous = nullptr;
  for (const ggml_tensor* op : stream.ops) {
    fail_before(op);
    if (!settings().timing_only) {
      compute(op, stream.conversions);
      spoil_result(op, previous);
    } else if (settings().chip == Chip::kOrk) {
      std::memset(locate(op), 0, ggml_nbytes(op));  // the host may read it in place
    }
    done += op_seconds(op);
    previous = op;
  }
  wait_until(done);
  stream.seconds = now() - started;
  return GGML_STATUS_SUCCESS;
}

}  // namespace

ggml_backend_t open_stream(Session& session) {
  static ggml_guid guid = "simulated NPU";
  Record().text("device", session.name).log_as("open");
  auto* stream = new Stream{session};
  stream->backend = {
      .guid = &guid,
      .name = [](ggml_backend_t backend) { return stream_of(backend).session.name.c_str(); },
      .free = [](ggml_backend_t backend) { delete &stream_of(backend); },
      .compute = submit,
      .device = &session.device,
      .context = stream,
  };
  return &stream->backend;
}

bool last_call_times(ggml_backend_t backend, double seconds[4]) {
  const Stream& stream = stream_of(backend);
  const auto [quantize, dequantize] = stream.conversions;
  const double on_device = stream.seconds - quantize - dequantize;
  seconds[0] = quantize;
  seconds[1] = std::min(settings().submit_seconds, on_device);
  seconds[2] = on_device - seconds[1];
  seconds[3] = dequantize;
  return true;
}

}  // namespace npu
