// One struct has the options of both kinds of model.
#pragma once

#include <string>
#include <vector>

#include "triga/options.h"
#include "triga/policy.h"
#include "triga/triga.h"

namespace triga::capi {

// Leaves out those that only a policy has.
LLMOptions read_options(triga_string name, const triga_model_options& given);
void refuse_policy_options(const triga_model_options& given);

// Refuses those that only a language model has.
PolicyOptions read_policy_options(triga_string name, const triga_model_options& given);
std::vector<std::string> read_cameras(const triga_model_options& given);

}  // namespace triga::capi
