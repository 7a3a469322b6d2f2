// The board to simulate, read from the environment once. tests/support/simulated_npu.py describes each
// setting.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include <ggml.h>

namespace npu {

enum class Chip { kHtp, kOrk };

enum class Fault {
  kActivation,
  kBroadcastAdd,
  kBroadcastMul,
  kPatch,
  kRopeGeometry,
  kAttentionGeometry,
  kLongAttention,
  kHostRead,
  kFusedMatmulAdd,
  kFusedNormMul,
  kBatchedMatmul,
  kOutlier,
  kOneNode,
  kFarExperts,
  kStaleState,
  kAbortLarge,
  kCrash,
  kHang,
  kCrashAtRegistration,
  kHangAtRegistration,
};

struct Refusal {
  std::string op;
  int64_t first_rows = 0;
  int64_t last_rows = INT64_MAX;
};

struct Settings {
  Chip chip = Chip::kHtp;
  std::vector<std::string> devices;
  size_t memory = 0;
  bool tells_memory = true;
  bool repack = true;
  std::string driver;
  int api_version = 0;
  std::string log;
  std::vector<Refusal> refusals;

  double submit_seconds = 0;
  double copy_speed = 0;
  double matmul_bandwidth = 0;
  double matmul_speed = 0;
  double other_speed = 0;
  bool timing_only = false;

  double lost_after = 0;
  std::set<Fault> faults;
  std::string fault_op;     // empty for each fault's default
  double fault_above = -1;  // negative likewise
  std::string fault_node;

  bool has(Fault fault) const { return faults.contains(fault); }
  double threshold(double by_default) const { return fault_above < 0 ? by_default : fault_above; }
};

// Aborts on a value that it does not know, so that a test cannot pass by misspelling one.
const Settings& settings();

// By its op, or for a unary one by its function too: "UNARY" or "GELU_ERF".
bool is_named(const ggml_tensor* op, const std::string& name);

// Empty if it is not set.
std::string environment(const char* name);

}  // namespace npu
