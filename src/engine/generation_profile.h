#pragma once

#include "triga/outputs.h"

namespace triga {

// Works out the speeds from the counts and times. Each request's first token comes from its prefill.
inline void set_speeds(GenerationProfile& profile, size_t first_tokens) {
  const auto speed = [](size_t tokens, double seconds) {
    return seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
  };
  profile.prefill_speed = speed(profile.prompt_tokens - profile.cached_tokens, profile.prompt_time);
  profile.decoding_speed = speed(profile.generated_tokens - first_tokens, profile.decode_time);
}

}  // namespace triga
