#include "cli/run_summary.h"

#include <cmath>
#include <map>
#include <numeric>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "placement/report.h"
#include "triga/outputs.h"

namespace triga::cli {
namespace {

// Counted by node.
RanOn all_ran_on(const PlacedStages& stages) {
  RanOn shares;
  double all_nodes = 0;
  for (const PlacedGraph* placed : stages) {
    const auto& counts = placed->nodes_run();
    const auto nodes = static_cast<double>(std::reduce(counts.begin(), counts.end()));
    for (const auto& [id, share] : shares_of(*placed, counts)) shares[id] += std::round(share * nodes);
    all_nodes += nodes;
  }
  for (auto& [id, share] : shares) share /= all_nodes;
  return shares;
}

std::map<std::string, size_t> device_memory(const PlacedStages& stages) {
  std::map<std::string, size_t> bytes;
  for (const PlacedGraph* placed : stages) {
    for (const auto& [id, held] : memory_in_use(*placed)) bytes[id] += held;
  }
  return bytes;
}

}  // namespace

std::string describe_holding(double load_time, const PlacedStages& stages) {
  std::string text = fmt::format("{:.2f} s", load_time);
  for (const auto& [id, bytes] : device_memory(stages))
    text += fmt::format("; {} holds {}", id, format_bytes(bytes));
  return text;
}

void add_devices(Json& result, const PlacedStages& stages) {
  const PlacedGraph& first = *stages.front();
  result["ran_on"] = all_ran_on(stages);
  result["device"] = devices_in_use(first).front()->description;
  result["device_memory"] = device_memory(stages);
  result["isa"] = first.host().info().isa;
  result["threads"] = first.host().info().threads;
}

}  // namespace triga::cli
