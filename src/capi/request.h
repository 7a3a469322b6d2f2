// Prompts and sampling parameters, from C's structs.
#pragma once

#include "engine/prompt_form.h"
#include "triga/sampling_params.h"
#include "triga/triga.h"

namespace triga::capi {

PromptForm read_prompt(const triga_prompt& given);

// Null is the defaults.
SamplingParams read_params(const triga_sampling_params* given);

}  // namespace triga::capi
