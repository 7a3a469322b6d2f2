#pragma once

#include <functional>
#include <optional>
#include <span>

#include "engine/token_engine.h"

namespace triga {

// Gets [rows, vocabulary] for the next tokens, in order.
using LogitsSink = std::function<void(std::span<const float> logits)>;

// The perplexity of each token after the first that is no media's, given those before it; empty if there is
// none. The engine is idle.
std::optional<double> score(TokenEngine& engine, const TokenPrompt& prompt, const LogitsSink& sink = {});

}  // namespace triga
