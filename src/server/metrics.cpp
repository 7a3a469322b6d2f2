#include "server/metrics.h"

#include <fmt/core.h>

#include "server/model_pool.h"
#include "server/reply_format.h"

namespace triga::server {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

// A family's samples follow its heading.
class Exposition {
 public:
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    family_ = name;
    text_ += fmt::format("# HELP triga_{0} {1}\n# TYPE triga_{0} {2}\n", name, help, type);
  }

  void add(const std::string& labels, double value, std::string_view suffix = {}) {
    text_ +=
        fmt::format("triga_{}{}{} {}\n", family_, suffix, labels.empty() ? "" : '{' + labels + '}', value);
  }

  void add(const std::string& labels, const Metrics::Histogram& histogram) {
    for (size_t i = 0; i < Metrics::kBounds.size(); ++i) {
      add(fmt::format("{},le=\"{}\"", labels, Metrics::kBounds[i]), histogram.at_most[i], "_bucket");
    }
    add(labels + ",le=\"+Inf\"", histogram.count, "_bucket");
    add(labels, histogram.sum, "_sum");
    add(labels, histogram.count, "_count");
  }

  std::string take() { return std::move(text_); }

 private:
  std::string_view family_;
  std::string text_;
};

void add_engines(Exposition& out, std::span<const LoadedModel> models) {
  // While an old pull of a model finishes its requests, two engines have one name.
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help, auto member) {
    std::map<std::string_view, double> sums;
    for (const LoadedModel& model : models) {
      if constexpr (std::is_invocable_v<decltype(member), EngineStats>) {
        sums[model.name] += model.stats.*member;
      } else {
        sums[model.name] += model.*member;
      }
    }
    out.begin(name, type, help);
    for (const auto& [model, sum] : sums) out.add(label("model", model), sum);
  };
  family("requests_running", "gauge", "Sequences in the batch.", &EngineStats::running);
  family("requests_waiting", "gauge", "Sequences that wait for a place in the batch.", &EngineStats::waiting);
  family("kv_blocks", "gauge", "KV blocks.", &EngineStats::kv_blocks);
  family("kv_blocks_free", "gauge", "KV blocks that no sequence holds.", &EngineStats::free_kv_blocks);
  family("kv_blocks_cached", "gauge", "Free KV blocks that keep a prefix.", &EngineStats::cached_kv_blocks);
  family("memory_bytes", "gauge", "Weights, workspace and written KV blocks and state.",
         &EngineStats::memory_bytes);
  family("memory_reserved_bytes", "gauge", "The model's share of the budget.", &LoadedModel::reserved_bytes);
  family("steps_total", "counter", "Runs of the model.", &EngineStats::steps);
  family("preemptions_total", "counter", "Sequences paused for want of KV blocks.",
         &EngineStats::preemptions);
  family("busy_seconds_total", "counter", "Time in steps.", &EngineStats::busy_time);
}

void add_counts(Exposition& out, const std::map<std::string, Metrics::ModelCounts>& models) {
  using Counts = Metrics::ModelCounts;
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help, auto member) {
    out.begin(name, type, help);
    for (const auto& [model, counts] : models) out.add(label("model", model), counts.*member);
  };
  family("prompt_tokens_total", "counter", "Prompt tokens, cached or not.", &Counts::prompt_tokens);
  family("cached_tokens_total", "counter", "Prompt tokens that the prefix cache had.",
         &Counts::cached_tokens);
  family("generated_tokens_total", "counter", "Tokens generated.", &Counts::generated_tokens);
  family("media_seconds_total", "counter", "Time in the encoder of images or audio.", &Counts::media_time);
  family("transcribed_seconds_total", "counter", "Length of the recordings transcribed.",
         &Counts::audio_duration);
  family("time_to_first_token_seconds", "histogram", "From planning to the first token.",
         &Counts::time_to_first_token);
  family("tokens_per_second", "histogram", "Each sequence's decoding speed.", &Counts::decoding_speed);

  out.begin("requests_total", "counter", "Sequences that have ended.");
  for (const auto& [model, counts] : models) {
    for (const auto& [reason, count] : counts.finished) {
      out.add(label("model", model) + ',' + label("finish_reason", finish_reason_name(reason)), count);
    }
  }
}

void add_policies(Exposition& out, const std::map<std::string, Metrics::PolicyCounts>& policies) {
  out.begin("observations_total", "counter", "Observations that were sent to a policy, by how they ended.");
  for (const auto& [model, counts] : policies) {
    for (const auto& [outcome, count] : counts.outcomes)
      out.add(label("model", model) + ',' + label("outcome", outcome), count);
  }
  out.begin("policy_stage_seconds_total", "counter", "Time in each stage of a policy.");
  for (const auto& [model, counts] : policies) {
    for (const PolicyStage stage : kPolicyStages)
      out.add(label("model", model) + ',' + label("stage", stage_name(stage)), counts.stage_time[stage]);
  }
  out.begin("action_latency_seconds", "histogram", "From an observation's arrival to its actions.");
  for (const auto& [model, counts] : policies) out.add(label("model", model), counts.latency);
}

}  // namespace

void Metrics::Histogram::add(double value) {
  for (size_t i = 0; i < kBounds.size(); ++i) at_most[i] += value <= kBounds[i] ? 1 : 0;
  ++count;
  sum += value;
}

void Metrics::count_delta(const std::string& model, const CompletionDelta& delta) {
  const GenerationProfile& profile = delta.profile;
  const bool is_first_token = delta.token_id && profile.generated_tokens == 1;
  const std::lock_guard lock(mutex_);
  ModelCounts& counts = models_[model];
  // A transcription's prompt grows with each window.
  if (profile.audio_duration != 0 ? delta.finish_reason.has_value()
                                  : is_first_token || !delta.embedding.empty()) {
    counts.prompt_tokens += profile.prompt_tokens;
    counts.cached_tokens += profile.cached_tokens;
  }
  if (is_first_token) counts.time_to_first_token.add(profile.ttft);
  if (delta.token_id) ++counts.generated_tokens;
  if (!delta.finish_reason) return;
  ++counts.finished[*delta.finish_reason];
  counts.media_time += profile.media_time;
  if (delta.finish_reason != FinishReason::kAbort && delta.finish_reason != FinishReason::kError)
    counts.audio_duration += profile.audio_duration;
  if (profile.generated_tokens > 1) counts.decoding_speed.add(profile.decoding_speed);
}

void Metrics::count_observation(const std::string& model, std::string_view outcome) {
  const std::lock_guard lock(mutex_);
  ++policies_[model].outcomes[std::string(outcome)];
}

void Metrics::count_chunk(const std::string& model, const PolicyProfile& profile, double latency) {
  const std::lock_guard lock(mutex_);
  PolicyCounts& counts = policies_[model];
  counts.stage_time[PolicyStage::kVision] += profile.vision_time;
  counts.stage_time[PolicyStage::kPrefix] += profile.prefix_time;
  counts.stage_time[PolicyStage::kExpert] += profile.expert_time;
  counts.latency.add(latency);
}

void Metrics::count_response(std::string_view route, int status) {
  const std::lock_guard lock(mutex_);
  ++responses_[{std::string(route), status}];
}

std::string Metrics::text(const ServerGauges& gauges) const {
  std::unique_lock lock(mutex_);  // engines wait for this, so it is held only to copy
  auto models = models_;
  const auto policies = policies_;
  const auto responses = responses_;
  lock.unlock();
  for (const LoadedModel& model : gauges.models) models.try_emplace(model.name);

  Exposition out;
  add_engines(out, gauges.models);
  add_counts(out, models);
  if (!policies.empty()) add_policies(out, policies);
  out.begin("memory_budget_bytes", "gauge", "What all models together may reserve.");
  out.add("", gauges.memory_budget);
  out.begin("http_requests_in_progress", "gauge", "Requests that count against --max-queue.");
  out.add("", gauges.requests_in_progress);
  out.begin("http_requests_total", "counter", "Requests, by how they ended; 499 if the client left.");
  for (const auto& [key, count] : responses) {
    out.add(fmt::format("{},status=\"{}\"", label("route", key.first), key.second), count);
  }
  return out.take();
}

}  // namespace triga::server
