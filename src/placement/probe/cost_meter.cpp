#include "placement/probe/cost_meter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "base/stopwatch.h"
#include "placement/probe/chains.h"
#include "platform/cpu_caches.h"
#include "platform/resources.h"

namespace triga {
namespace {

// Close together where kernels change, and where the bound passes from the memory to the arithmetic.
constexpr std::array<size_t, 8> kLinearRows = {1, 2, 4, 8, 16, 32, 128, 512};
constexpr std::array<size_t, 4> kAttentionRows = {1, 4, 32, 256};
constexpr std::array<size_t, 3> kDenseAttentionRows = {64, 256, 1024};

constexpr size_t kNarrow = 256;
constexpr size_t kUsualWidth = 1024;
constexpr size_t kMaxWidth = 4096;
constexpr size_t kMaxNodes = 256;  // in a chain

// Seconds. A short run has the best chance of going undisturbed.
constexpr double kGoodRun = 0.004;
constexpr double kLongRun = 0.05;
constexpr double kTooLongRun = 0.25;

double real(size_t count) { return static_cast<double>(count); }

// What a trial takes whatever its nodes compute.
double overhead(const Trial& trial, const DeviceCosts& basics) {
  return basics.submit + basics.per_byte * real(trial.copied_bytes()) + basics.per_node * real(trial.nodes());
}

// Never 0, though noise may leave nothing over.
double seconds_per_node(const Trial& trial, const DeviceCosts& basics) {
  const double whole = trial.best_seconds();
  return std::max(whole - overhead(trial, basics), whole / 100) / real(trial.nodes());
}

// Through two trials that differ only in length.
struct Line {
  double per_node;
  double fixed;

  Line(const Trial& brief, const Trial& lengthy)
      : per_node(std::max(0.0, lengthy.best_seconds() - brief.best_seconds()) /
                 real(lengthy.nodes() - brief.nodes())),
        fixed(std::max(0.0, brief.best_seconds() - per_node * real(brief.nodes()))) {}
};

// A model's weights pass through the cache, and are gone from it when they are next needed.
size_t bytes_past_the_cache() {
  return std::clamp(3 * last_level_cache_bytes(allowed_cpus()), 64 * kMiB, 512 * kMiB);
}

// Another process may be using the device.
size_t room(const Device& device) { return std::min(device.free_memory(), available_memory()) / 4; }

std::string subject_of(DType format) { return fmt::format("{} {}", op::Linear::kName, name(format)); }

}  // namespace

bool CostMeter::begin(std::string subject) {
  subject_ = std::move(subject);
  return !avoided_.contains(subject_);
}

std::unique_ptr<Trial> CostMeter::try_once(const Graph& chain, size_t nodes, size_t rows) {
  progress_(subject_);
  std::unique_ptr<Trial> trial = Trial::make(device_, chain, nodes, rows);
  if (trial && trial->run() < kLongRun) trial->run();
  return trial;
}

// The trials take turns, so that a busy moment of the machine's spoils one run of each and not all of one.
// In each turn a trial runs until `warm_seconds` have passed.
void CostMeter::repeat(const Trials& trials, double warm_seconds) {
  constexpr size_t kMinRounds = 2;
  constexpr size_t kMaxRounds = 16;
  constexpr double kSeconds = 0.5;
  const Stopwatch watch;
  for (size_t round = 0; round < kMaxRounds && (round < kMinRounds || watch.seconds() < kSeconds); ++round) {
    progress_(subject_);
    for (const auto& trial : trials) {
      for (double spent = trial->run(); spent < warm_seconds;) spent += trial->run();
    }
  }
}

// A short and a long chain give what a node adds and what is fixed: once with next to no values, and once
// with many. Returns false if the device takes none of it.
bool CostMeter::measure_overheads(const Graph& narrow, const Graph& wide, DeviceCosts& costs) {
  constexpr size_t kBrief = 3;
  Trials trials;
  const auto add_pair = [&](const Graph& chain, std::initializer_list<size_t> row_counts) {
    for (const size_t rows : row_counts) {
      auto brief = try_once(chain, kBrief, rows);
      if (!brief) continue;
      const bool is_slow = brief->best_seconds() > kLongRun;
      auto lengthy = try_once(chain, is_slow ? 2 * kBrief : chain.body().size(), rows);
      if (!lengthy) continue;
      trials.push_back(std::move(brief));
      trials.push_back(std::move(lengthy));
      return true;
    }
    return false;
  };
  if (!add_pair(narrow, {1, 8, 32})) return false;
  const auto few_rows = try_once(wide, kBrief, 8);
  const bool few_are_enough = few_rows && few_rows->best_seconds() > trials[0]->best_seconds() + kGoodRun;
  const bool has_wide = few_are_enough ? add_pair(wide, {8}) : add_pair(wide, {128, 32, 8, 1});
  repeat(trials, kGoodRun / 8);

  const Line small(*trials[0], *trials[1]);
  costs.per_node = small.per_node;
  costs.submit = small.fixed;
  if (has_wide) {
    const Line large(*trials[2], *trials[3]);
    const size_t values = trials[2]->rows() * wide[wide.result()].width;
    const double more_bytes = real(trials[2]->copied_bytes()) - real(trials[0]->copied_bytes());
    if (more_bytes > 0) costs.per_byte = std::max(0.0, large.fixed - small.fixed) / more_bytes;
    costs.per_value = std::max(0.0, large.per_node - small.per_node) / real(values);
    costs.submit = std::max(0.0, small.fixed - costs.per_byte * real(trials[0]->copied_bytes()));
  }
  if (!device_.info().is_accelerator()) costs.submit = costs.per_byte = 0;
  return true;
}

DeviceCosts CostMeter::measure_basics(const std::set<DType>& formats) {
  constexpr size_t kNarrowNodes = 51;  // whole turns of three ops
  constexpr size_t kWideNodes = 12;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();

  // Each alone first, so that one which brings the driver down is known by name.
  std::vector<std::string_view> ops;
  for (const std::string_view op : {op::RmsNorm::kName, op::SwiGlu::kName, op::Add::kName}) {
    if (!begin(std::string(op))) continue;
    const Graph chain = elementwise_chain({&op, 1}, kUsualWidth, 1);
    const bool takes_one = try_once(chain, 1, 1) != nullptr;
    if (try_once(chain, 1, 128) || takes_one) ops.push_back(op);
  }

  DeviceCosts costs{.per_value = kInfinity};
  bool measured = !ops.empty() && begin("elementwise ops in a row") &&
                  measure_overheads(elementwise_chain(ops, kNarrow, kNarrowNodes),
                                    elementwise_chain(ops, kUsualWidth, kWideNodes), costs);
  std::vector<DType> candidates(formats.begin(), formats.end());
  candidates.insert(candidates.end(), kAllDTypes.begin(), kAllDTypes.end());
  for (const DType format : candidates) {
    if (measured || !begin(subject_of(format))) continue;
    measured = measure_overheads(linear_chain(format, kNarrow, kWideNodes),
                                 linear_chain(format, kNarrow, kWideNodes), costs);
    costs.per_value = kInfinity;
  }
  if (!measured) fail(ErrorKind::kUnsupported, "it runs none of the ops by which it would be timed");

  if (begin(std::string(op::PagedAttention::kName))) {
    constexpr size_t kLayers = 16;
    const size_t layer_bytes =
        device_.kv_block_bytes(kTypicalAttention, {}) * kAttentionRows.size() *
        ceil_div(Trial::kCachedTokens + kAttentionRows.back(), KvFormat().block_tokens);
    const Graph chain = attention_chain(std::clamp<size_t>(room(device_) / layer_bytes, 1, kLayers));
    costs.attention = measure_curve(chain, kAttentionRows, costs);
    for (auto& [rows, seconds] : costs.attention)
      seconds /= real(chain[chain.result()].width) * (Trial::kCachedTokens + real(rows + 1) / 2);
  }
  return costs;
}

// The usual width, unless the device refuses it, is slow at it, or is so quick that the time of a matrix
// would be lost in that of a node. 0 if it takes none.
size_t CostMeter::choose_width(DType format, const DeviceCosts& basics) {
  const auto seconds_at = [&](size_t width) -> std::optional<double> {
    const Graph chain = linear_chain(format, width, 1);
    if (device_.weight_bytes(*chain[chain.result()].weight()) > room(device_)) return std::nullopt;
    for (const size_t rows : kLinearRows) {
      if (const auto trial = try_once(chain, 1, rows)) return seconds_per_node(*trial, basics);
    }
    return std::nullopt;
  };
  size_t width = kUsualWidth;
  std::optional<double> seconds = seconds_at(width);
  while (width > kNarrow && (!seconds || *seconds > kLongRun / 4)) seconds = seconds_at(width /= 2);
  if (!seconds) return 0;
  while (width < kMaxWidth && *seconds < std::min(2 * basics.per_node, kGoodRun / 16)) {
    seconds = seconds_at(2 * width);
    if (!seconds) break;
    width *= 2;
  }
  return width;
}

DeviceCosts::Curve CostMeter::measure_linear(DType format, const DeviceCosts& basics) {
  const size_t width = begin(subject_of(format)) ? choose_width(format, basics) : 0;
  if (width == 0) return {};
  const size_t matrix_bytes = device_.weight_bytes(*linear_chain(format, width, 1).nodes.back().weight());
  const size_t length = std::min(bytes_past_the_cache(), room(device_)) / matrix_bytes;
  const Graph chain = linear_chain(format, width, std::clamp<size_t>(length, 1, kMaxNodes));
  DeviceCosts::Curve curve = measure_curve(chain, kLinearRows, basics);
  for (DeviceCosts::Point& point : curve) point.seconds /= real(width * width);
  return curve;
}

DeviceCosts::Curve CostMeter::measure_delta_rule(const DeviceCosts& basics) {
  if (!begin(std::string(op::DeltaRule::kName))) return {};
  const Graph chain = delta_rule_chain();
  DeviceCosts::Curve curve = measure_curve(chain, kAttentionRows, basics);
  for (DeviceCosts::Point& point : curve) point.seconds /= real(chain.state_parts()[0].floats);
  return curve;
}

DeviceCosts::Curve CostMeter::measure_dense_attention(const DeviceCosts& basics) {
  constexpr size_t kLayers = 12;
  if (!begin(std::string(op::DenseAttention::kName))) return {};
  const Graph chain = dense_attention_chain(kLayers);
  DeviceCosts::Curve curve = measure_curve(chain, kDenseAttentionRows, basics);
  for (auto& [rows, seconds] : curve) seconds /= real(chain[chain.result()].width * rows);
  return curve;
}

// Seconds for a node, beyond the overheads. One node's time tells how many make a good trial.
DeviceCosts::Curve CostMeter::measure_curve(const Graph& chain, std::span<const size_t> row_counts,
                                            const DeviceCosts& basics) {
  Trials trials;
  for (const size_t rows : row_counts) {
    std::unique_ptr<Trial> trial = try_once(chain, 1, rows);
    if (!trial) continue;
    const double each = seconds_per_node(*trial, basics) + basics.per_node;
    // One row is bound by the memory, so it gets the whole chain if that does not take too long.
    const double wanted = rows == 1 ? kLongRun : std::clamp(4 * overhead(*trial, basics), kGoodRun, kLongRun);
    for (auto nodes = static_cast<size_t>(std::min(wanted / each, real(chain.body().size()))); nodes > 1;
         nodes /= 2) {
      if (auto longer = try_once(chain, nodes, rows)) {
        trial = std::move(longer);
        break;
      }
    }
    trials.push_back(std::move(trial));
    if (4 * each > kTooLongRun) break;
  }
  repeat(trials, 0);

  DeviceCosts::Curve curve;
  for (const auto& trial : trials) curve.push_back({trial->rows(), seconds_per_node(*trial, basics)});
  return curve;
}

}  // namespace triga
