#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "triga/engine_core.h"

namespace triga {

// Gets [rows, vocabulary] for the next tokens, in order.
using LogitsSink = std::function<void(std::span<const float> logits)>;

// The perplexity of each token after the first, given those before it; empty for a single token.
// The engine is idle.
std::optional<double> score(EngineCore& engine, const std::vector<TokenId>& ids, const LogitsSink& sink = {});

}  // namespace triga
