#pragma once

#include "graph/builder.h"
#include "models/policies/policy_source.h"

namespace triga {

// From noisy actions, [tokens, padded_action_size], to the expert's first rows. A row's token id is the
// step of the flow.
Value embed_actions(Builder& g, Value actions, PolicySource& source);

}  // namespace triga
