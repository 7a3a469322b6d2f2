// A RopeConfig as the probes print it.
#pragma once

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "formats/model_config.h"

namespace triga {

NLOHMANN_JSON_SERIALIZE_ENUM(RopeConfig::Scaling, {{RopeConfig::Scaling::kNone, "default"},
                                                   {RopeConfig::Scaling::kLinear, "linear"},
                                                   {RopeConfig::Scaling::kLlama3, "llama3"},
                                                   {RopeConfig::Scaling::kYarn, "yarn"},
                                                   {RopeConfig::Scaling::kLongRope, "longrope"}})

inline Json rope_json(const RopeConfig& rope) {
  return {{"theta", rope.theta},
          {"rotary_dim", rope.rotary_dim},
          {"interleaved", rope.interleaved},
          {"scaling", rope.scaling},
          {"factor", rope.factor},
          {"original_context", rope.original_context},
          {"low_freq_factor", rope.low_freq_factor},
          {"high_freq_factor", rope.high_freq_factor},
          {"beta_fast", rope.beta_fast},
          {"beta_slow", rope.beta_slow},
          {"truncate", rope.truncate},
          {"attention_factor", rope.attention_factor},
          {"frequency_divisors", rope.frequency_divisors}};
}

}  // namespace triga
