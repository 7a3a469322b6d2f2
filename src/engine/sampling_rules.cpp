#include "engine/sampling_rules.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/error.h"

namespace triga {
namespace {

void require(bool holds, std::string_view name, float value, std::string_view range) {
  if (!holds || !std::isfinite(value))
    fail(ErrorKind::kInvalidArgument, "{} is {}, and must be {}", name, value, range);
}

}  // namespace

SamplingRules sampling_rules(const SamplingParams& params, const SamplingDefaults& advice) {
  const auto shapes = [](const auto& given) {
    return given.temperature || given.top_k || given.top_p || given.min_p;
  };
  // A model's raw distribution has a long tail of nonsense, which no one who asks for nothing wants.
  const SamplingDefaults recommended =
      shapes(params) || shapes(advice)
          ? advice
          : SamplingDefaults{
                .temperature = 0.7F, .min_p = 0.1F, .repetition_penalty = advice.repetition_penalty};
  const int top_k = params.top_k.value_or(recommended.top_k.value_or(0));
  SamplingRules rules{
      .temperature = params.temperature.value_or(recommended.temperature.value_or(1)),
      .top_k = static_cast<size_t>(std::max(top_k, 0)),
      .top_p = params.top_p.value_or(recommended.top_p.value_or(1)),
      .min_p = params.min_p.value_or(recommended.min_p.value_or(0)),
      .repetition_penalty = params.repetition_penalty.value_or(recommended.repetition_penalty.value_or(1)),
      .presence_penalty = params.presence_penalty,
      .frequency_penalty = params.frequency_penalty,
      .logit_bias = params.logit_bias,
  };
  require(rules.temperature >= 0, "temperature", rules.temperature, "a finite number, 0 or more");
  require(top_k >= -1, "top_k", static_cast<float>(top_k), "-1 or more");
  require(rules.top_p > 0 && rules.top_p <= 1, "top_p", rules.top_p, "above 0 and at most 1");
  require(rules.min_p >= 0 && rules.min_p <= 1, "min_p", rules.min_p, "from 0 to 1");
  require(rules.repetition_penalty > 0, "repetition_penalty", rules.repetition_penalty,
          "a finite number above 0");
  require(std::abs(rules.presence_penalty) <= 100, "presence_penalty", rules.presence_penalty,
          "from -100 to 100");
  require(std::abs(rules.frequency_penalty) <= 100, "frequency_penalty", rules.frequency_penalty,
          "from -100 to 100");
  for (const auto& [id, bias] : rules.logit_bias)
    require(std::abs(bias) <= 100, "a logit_bias", bias, "from -100 to 100");
  if (params.logprobs > kMaxLogprobs) {
    fail(ErrorKind::kInvalidArgument, "logprobs is {}, and may be at most {}", *params.logprobs,
         kMaxLogprobs);
  }
  return rules;
}

}  // namespace triga
