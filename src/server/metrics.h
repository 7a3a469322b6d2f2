// What the server has done so far, in Prometheus's text format.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/policy_stage.h"
#include "triga/outputs.h"
#include "triga/policy.h"

namespace triga::server {

struct LoadedModel;

// The state at the moment of a scrape.
struct ServerGauges {
  std::span<const LoadedModel> models;
  size_t requests_in_progress = 0;
  size_t memory_budget = 0;
};

// Any threads may use it. A model's counts outlast its stay in memory.
class Metrics {
 public:
  void count_delta(const std::string& model, const CompletionDelta& delta);
  // `outcome` is one of a fixed few.
  void count_observation(const std::string& model, std::string_view outcome);
  void count_chunk(const std::string& model, const PolicyProfile& profile, double latency);
  // `route` is one of a fixed few, so that no client can make the labels grow.
  void count_response(std::string_view route, int status);

  std::string text(const ServerGauges& gauges) const;

  // The same bounds serve seconds and tokens a second.
  static constexpr std::array kBounds = {0.005, 0.01, 0.025, 0.05, 0.1,   0.25,  0.5,   1.0,   2.5,
                                         5.0,   10.0, 25.0,  50.0, 100.0, 250.0, 500.0, 1000.0};

  struct Histogram {
    std::array<uint64_t, kBounds.size()> at_most{};
    uint64_t count = 0;
    double sum = 0;

    void add(double value);
  };

  struct ModelCounts {
    uint64_t prompt_tokens = 0;
    uint64_t cached_tokens = 0;
    uint64_t generated_tokens = 0;
    double media_time = 0;
    double audio_duration = 0;
    std::map<FinishReason, uint64_t> finished;
    Histogram time_to_first_token;
    Histogram decoding_speed;
  };

  struct PolicyCounts {
    std::map<std::string, uint64_t> outcomes;
    ByStage<double> stage_time{};
    Histogram latency;
  };

 private:
  mutable std::mutex mutex_;
  std::map<std::string, ModelCounts> models_;
  std::map<std::string, PolicyCounts> policies_;
  std::map<std::pair<std::string, int>, uint64_t> responses_;
};

}  // namespace triga::server
