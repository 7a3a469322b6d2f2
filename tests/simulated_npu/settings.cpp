#include "simulated_npu/settings.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace npu {
namespace {

constexpr std::pair<std::string_view, Fault> kFaultNames[] = {
    {"activation", Fault::kActivation},
    {"broadcast_add", Fault::kBroadcastAdd},
    {"broadcast_mul", Fault::kBroadcastMul},
    {"patch", Fault::kPatch},
    {"rope_geometry", Fault::kRopeGeometry},
    {"attention_geometry", Fault::kAttentionGeometry},
    {"long_attention", Fault::kLongAttention},
    {"host_read", Fault::kHostRead},
    {"fused_matmul_add", Fault::kFusedMatmulAdd},
    {"fused_norm_mul", Fault::kFusedNormMul},
    {"batched_matmul", Fault::kBatchedMatmul},
    {"outlier", Fault::kOutlier},
    {"one_node", Fault::kOneNode},
    {"far_experts", Fault::kFarExperts},
    {"stale_state", Fault::kStaleState},
    {"abort_large", Fault::kAbortLarge},
    {"crash", Fault::kCrash},
    {"hang", Fault::kHang},
    {"crash_at_registration", Fault::kCrashAtRegistration},
    {"hang_at_registration", Fault::kHangAtRegistration},
};

[[noreturn]] void reject(const std::string& value) {
  GGML_ABORT("simulated NPU: \"%s\" is not a valid setting", value.c_str());
}

std::string text(const std::string& name, const std::string& by_default = "") {
  const std::string value = environment(("SIMULATED_NPU_" + name).c_str());
  return value.empty() ? by_default : value;
}

double to_number(const std::string& value) {
  char* end = nullptr;
  const double number = std::strtod(value.c_str(), &end);
  if (value.empty() || *end != '\0') reject(value);
  return number;
}

double number(const std::string& name, double by_default = 0) {
  const std::string value = text(name);
  return value.empty() ? by_default : to_number(value);
}

std::vector<std::string> split(const std::string& list, char separator) {
  std::vector<std::string> items;
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(separator, start), list.size());
    items.push_back(list.substr(start, end - start));
    start = end + 1;
  }
  return items;
}

std::string checked_op(const std::string& name) {
  for (int op = 0; op < GGML_OP_COUNT; ++op) {
    if (name == ggml_op_name(static_cast<ggml_op>(op))) return name;
  }
  for (int op = 0; op < GGML_UNARY_OP_COUNT; ++op) {
    if (name == ggml_unary_op_name(static_cast<ggml_unary_op>(op))) return name;
  }
  reject(name);
}

Refusal to_refusal(const std::string& item) {
  const size_t colon = item.find(':');
  Refusal refusal{checked_op(item.substr(0, colon))};
  if (colon == std::string::npos) return refusal;
  const auto rows = split(item.substr(colon + 1), '-');
  if (rows.size() != 2) reject(item);
  refusal.first_rows = std::llround(to_number(rows[0]));
  refusal.last_rows = std::llround(to_number(rows[1]));
  return refusal;
}

Fault to_fault(const std::string& item) {
  for (const auto& [name, fault] : kFaultNames) {
    if (name == item) return fault;
  }
  reject(item);
}

// GGML_HEXAGON_DEVICES is a count, or a list of names.
std::vector<std::string> hexagon_devices() {
  std::string asked = environment("GGML_HEXAGON_DEVICES");
  if (asked.starts_with("HTP")) return split(asked, ',');
  if (asked.empty()) asked = text("SESSIONS", "1");
  std::vector<std::string> names(static_cast<size_t>(to_number(asked)));
  for (size_t i = 0; i < names.size(); ++i) names[i] = "HTP" + std::to_string(i);
  return names;
}

Settings read_settings() {
  const std::string chip = text("CHIP", "HTP");
  if (chip != "HTP" && chip != "ORK") reject(chip);
  const bool hexagon = chip == "HTP";
  Settings read{
      .chip = hexagon ? Chip::kHtp : Chip::kOrk,
      .devices = hexagon ? hexagon_devices() : std::vector<std::string>{"ORK"},
      .memory = static_cast<size_t>(number("MEMORY", 3.5e9)),
      .tells_memory = number("TELLS_MEMORY", 1) != 0,
      .repack = hexagon && number("REPACK", 1) != 0,
      .driver = text("DRIVER", "1.0"),
      .api_version = static_cast<int>(number("API_VERSION", SIMULATED_NPU_API)),
      .log = text("LOG"),
      .submit_seconds = number("SUBMIT_SECONDS"),
      .copy_speed = number("COPY_SPEED"),
      .matmul_bandwidth = number("MATMUL_BANDWIDTH"),
      .matmul_speed = number("MATMUL_SPEED"),
      .other_speed = number("OTHER_SPEED"),
      .timing_only = number("TIMING_ONLY") != 0,
      .lost_after = number("LOST_AFTER", HUGE_VAL),
      .fault_op = text("FAULT_OP"),
      .fault_above = number("FAULT_ABOVE", -1),
      .fault_node = text("FAULT_NODE"),
  };
  for (const auto& item : split(text("REFUSE"), ',')) read.refusals.push_back(to_refusal(item));
  for (const auto& item : split(text("FAULT"), ',')) read.faults.insert(to_fault(item));
  if (!read.fault_op.empty()) checked_op(read.fault_op);
  return read;
}

}  // namespace

bool is_named(const ggml_tensor* op, const std::string& name) {
  return name == ggml_op_name(op->op) || (op->op == GGML_OP_UNARY && name == ggml_op_desc(op));
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

const Settings& settings() {
  static const Settings& once = *new Settings(read_settings());  // buffers may be freed during exit
  return once;
}

}  // namespace npu
