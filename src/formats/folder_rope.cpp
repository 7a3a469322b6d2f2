#include "formats/folder_rope.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "formats/limits.h"

namespace triga {
namespace {

using Scaling = RopeConfig::Scaling;

constexpr auto kKnownKeys = std::to_array<std::string_view>({
    "rope_type",
    "type",
    "rope_theta",
    "partial_rotary_factor",
    "factor",
    "original_max_position_embeddings",
    "low_freq_factor",
    "high_freq_factor",
    "attention_factor",
    "attn_factor",
    "beta_fast",
    "beta_slow",
    "mscale",
    "mscale_all_dim",
    "truncate",
    "finetuned",
    "short_factor",
    "long_factor",
});

// The object under `key` holds either the parameters, or a set of them for each layer type.
JsonSection parameters_for(const JsonSection& config, std::string_view key, std::string_view layer_type) {
  JsonSection all = config.section(key);
  if (!all.has(kFullAttention) && !all.has(kSlidingAttention)) return all;
  if (!all.has(layer_type)) {
    fail(ErrorKind::kUnsupported, "{}: {} has nothing for the {} layers", config.file(), key, layer_type);
  }
  return all.section(layer_type);
}

Scaling read_scaling(const JsonSection& parameters) {
  const auto read_type = [&](std::string_view key) {
    const std::optional<std::string_view> type = parameters.string(key);
    const bool is_early_phi3 = (type == "su" || type == "yarn") && parameters.has("long_factor");
    return is_early_phi3 ? std::optional<std::string_view>("longrope") : type;
  };
  const std::optional<std::string_view> current = read_type("rope_type");
  const std::optional<std::string_view> older = read_type("type");
  if (current && older && *current != *older) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, but {} is {}. Keep one of them.", parameters.file(),
         parameters.path_of("rope_type"), quote(*current), parameters.path_of("type"), quote(*older));
  }
  if (!current && !older && parameters.number("factor").value_or(1) != 1) {
    fail(ErrorKind::kInvalidFile, "{}: {} needs a rope_type beside it, such as \"yarn\"", parameters.file(),
         parameters.path_of("factor"));
  }
  const std::string_view type = current.value_or(older.value_or("default"));
  if (type == "default") return Scaling::kNone;
  if (type == "linear") return Scaling::kLinear;
  if (type == "llama3") return Scaling::kLlama3;
  if (type == "yarn") return Scaling::kYarn;
  if (type == "longrope") return Scaling::kLongRope;
  fail(ErrorKind::kUnsupported,
       "{}: the RoPE type {} is not one that Triga runs. It runs: default, linear, llama3, yarn, longrope.",
       parameters.file(), quote(type));
}

void refuse_unknown_keys(const JsonSection& parameters, const RopeRules& rules) {
  for (const std::string_view key : parameters.keys()) {
    if (rules.has_axes && (key == "mrope_section" || key == "mrope_interleaved")) continue;
    if (std::ranges::find(kKnownKeys, key) == kKnownKeys.end()) {
      fail(ErrorKind::kUnsupported, "{}: Triga does not know the RoPE parameter {}", parameters.file(),
           quote(parameters.path_of(key)));
    }
  }
}

double required(const JsonSection& parameters, std::string_view key, Interval range) {
  if (const std::optional<double> value = parameters.number(key, range)) return *value;
  fail(ErrorKind::kInvalidFile, "{}: {} is missing", parameters.file(), parameters.path_of(key));
}

void read_llama3(const JsonSection& parameters, RopeConfig& rope) {
  rope.factor = required(parameters, "factor", kRopeFactorRange);
  rope.low_freq_factor = required(parameters, "low_freq_factor", kRopeTuningRange);
  rope.high_freq_factor = required(parameters, "high_freq_factor", kRopeTuningRange);
  if (rope.high_freq_factor <= rope.low_freq_factor) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, but must be above low_freq_factor, {}", parameters.file(),
         parameters.path_of("high_freq_factor"), rope.high_freq_factor, rope.low_freq_factor);
  }
}

void read_yarn(const JsonSection& parameters, size_t context, RopeConfig& rope) {
  const auto unless_zero = [&](std::string_view key) {
    return parameters.number(key) == 0 ? std::nullopt : parameters.number(key, kRopeTuningRange);
  };
  const double growth = static_cast<double>(context) / static_cast<double>(rope.original_context);
  rope.factor = checked_number(parameters.file(), parameters.path_of("factor"),
                               parameters.number("factor").value_or(growth), kRopeFactorRange);
  rope.beta_fast = unless_zero("beta_fast").value_or(rope.beta_fast);
  rope.beta_slow = unless_zero("beta_slow").value_or(rope.beta_slow);
  rope.truncate = parameters.boolean("truncate").value_or(rope.truncate);

  const std::optional<double> mscale = unless_zero("mscale");
  const std::optional<double> mscale_all_dim = unless_zero("mscale_all_dim");
  const double derived = mscale && mscale_all_dim ? yarn_attention_factor(rope.factor, *mscale) /
                                                        yarn_attention_factor(rope.factor, *mscale_all_dim)
                                                  : yarn_attention_factor(rope.factor);
  rope.attention_factor = parameters.number("attention_factor", kRopeTuningRange).value_or(derived);
  if (parameters.number("attn_factor").value_or(1) != 1) {
    log_warning("{}: ignoring {}, as transformers does", parameters.file(),
                parameters.path_of("attn_factor"));
  }
}

void read_long_rope(const JsonSection& parameters, size_t context, RopeConfig& rope) {
  const auto read_factors = [&](std::string_view key) {
    const std::vector<float> factors =
        parameters.numbers(key, kRopeTuningRange).value_or(std::vector<float>());
    if (factors.size() != rope.rotary_dim / 2) {
      fail(ErrorKind::kInvalidFile, "{}: {} has {} values, and RoPE turns {} pairs", parameters.file(),
           parameters.path_of(key), factors.size(), rope.rotary_dim / 2);
    }
    return factors;
  };
  rope.frequency_divisors = read_factors("short_factor");
  rope.long_divisors = read_factors("long_factor");

  const double original = checked_number(parameters.file(), "original_max_position_embeddings",
                                         static_cast<double>(rope.original_context), {2, kMaxContextLength});
  const double growth =
      parameters.number("factor", kRopeTuningRange).value_or(static_cast<double>(context) / original);
  const double derived = long_rope_attention_factor(growth, original);
  rope.attention_factor = parameters.number("attention_factor", kRopeTuningRange).value_or(derived);
}

size_t read_rotary_dim(const JsonSection& config, const JsonSection& parameters, const RopeRules& rules,
                       Scaling scaling, size_t head_dim) {
  constexpr std::string_view kKey = "partial_rotary_factor";
  const double share =
      parameters.number(kKey).value_or(config.number(kKey).value_or(rules.rotary_share.value_or(1)));
  if (share == 1) return head_dim;
  if (rules.rotary_share) {
    const double turned = checked_number(config.file(), kKey, share, {0, 1}) * static_cast<double>(head_dim);
    return checked_size(config.file(), "the part of a head that partial_rotary_factor leaves to RoPE",
                        static_cast<int64_t>(turned), kMaxHeadDim);
  }
  // In the other families transformers turns the whole head whatever the factor says, and fails once it
  // scales.
  if (scaling != Scaling::kNone) {
    fail(ErrorKind::kUnsupported, "{}: {} is {}, which this architecture cannot combine with RoPE scaling",
         config.file(), kKey, share);
  }
  log_warning("{}: ignoring {} of {}, as transformers does for this architecture", config.file(), kKey,
              share);
  return head_dim;
}

// `theta` holds unless the parameters state their own.
RopeConfig read_parameters(const JsonSection& config, const JsonSection& parameters, const RopeRules& rules,
                           double theta, size_t head_dim, size_t context) {
  RopeConfig rope{.theta = parameters.number("rope_theta", kThetaRange).value_or(theta),
                  .scaling = read_scaling(parameters)};
  refuse_unknown_keys(parameters, rules);
  rope.rotary_dim = read_rotary_dim(config, parameters, rules, rope.scaling, head_dim);

  if (rope.scaling != Scaling::kNone && rope.scaling != Scaling::kLinear) {
    constexpr std::string_view kKey = "original_max_position_embeddings";
    const size_t inner = parameters.size(kKey, kMaxContextLength).value_or(context);
    rope.original_context =
        config.size(kKey, kMaxContextLength).value_or(rules.original_context.value_or(inner));
  }
  switch (rope.scaling) {
    case Scaling::kNone: break;
    case Scaling::kLinear: rope.factor = required(parameters, "factor", kRopeFactorRange); break;
    case Scaling::kLlama3: read_llama3(parameters, rope); break;
    case Scaling::kYarn: read_yarn(parameters, context, rope); break;
    case Scaling::kLongRope: read_long_rope(parameters, context, rope); break;
  }
  return rope;
}

}  // namespace

RopeConfig read_rope(const JsonSection& config, const RopeRules& rules, std::string_view layer_type,
                     size_t head_dim, size_t context) {
  if (rules.local_theta && layer_type == kSlidingAttention) {
    const JsonSection scaling = config.section("rope_scaling");
    const JsonSection all = scaling.has(layer_type) ? scaling : config.section("rope_parameters");
    const double theta = config.number("rope_local_base_freq", kThetaRange).value_or(*rules.local_theta);
    return read_parameters(config, all.section(layer_type), rules, theta, head_dim, context);
  }
  const JsonSection current = parameters_for(config, "rope_parameters", layer_type);
  const JsonSection parameters =
      config.has("rope_scaling") ? parameters_for(config, "rope_scaling", layer_type) : current;
  // A rope_scaling that someone added to a config must not hide the theta in rope_parameters.
  const double outer = config.number("rope_theta", kThetaRange).value_or(rules.theta);
  const double theta = current.number("rope_theta", kThetaRange).value_or(outer);
  return read_parameters(config, parameters, rules, theta, head_dim, context);
}

}  // namespace triga
