// Times a device through its interface alone. docs/device-profiles.md has the method.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "placement/costs.h"
#include "placement/probe/trial.h"

namespace triga {

class CostMeter {
 public:
  // Hears what is about to run, such as "swiglu" or "linear q4_0", and again for as long as it does.
  using Progress = std::function<void(const std::string& subject)>;

  // The subjects in `avoided` count as refused.
  CostMeter(Device& device, std::set<std::string> avoided, Progress progress)
      : device_(device), avoided_(std::move(avoided)), progress_(std::move(progress)) {}

  // All but the linears, the delta rule and dense attention. A device with no other op is timed on small
  // ones, in one of `formats` if it can.
  DeviceCosts measure_basics(const std::set<DType>& formats);
  DeviceCosts::Curve measure_linear(DType format, const DeviceCosts& basics);
  DeviceCosts::Curve measure_delta_rule(const DeviceCosts& basics);
  DeviceCosts::Curve measure_dense_attention(const DeviceCosts& basics);

 private:
  using Trials = std::vector<std::unique_ptr<Trial>>;

  bool begin(std::string subject);
  std::unique_ptr<Trial> try_once(const Graph& chain, size_t nodes, size_t rows);
  void repeat(const Trials& trials, double warm_seconds);

  bool measure_overheads(const Graph& narrow, const Graph& wide, DeviceCosts& costs);
  size_t choose_width(DType format, const DeviceCosts& basics);
  DeviceCosts::Curve measure_curve(const Graph& chain, std::span<const size_t> row_counts,
                                   const DeviceCosts& basics);

  Device& device_;
  std::set<std::string> avoided_;
  Progress progress_;
  std::string subject_;
};

}  // namespace triga
