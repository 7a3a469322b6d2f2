#include "diagnose/score.h"

#include <cmath>

#include "base/error.h"
#include "base/scope_exit.h"
#include "engine/sampler.h"

namespace triga {

std::optional<double> score(TokenEngine& engine, const TokenPrompt& prompt, const LogitsSink& sink) {
  const RequestId request = engine.add_scoring(prompt);
  const ScopeExit abort([&] { engine.remove(request); });
  const size_t vocabulary = engine.runner().vocab_size();
  double surprise = 0;  // in nats
  size_t counted = 0;
  size_t next = 1;
  auto piece = prompt.pieces.begin();
  while (engine.unfinished_requests() != 0) {
    for (const CompletionDelta& delta : engine.step()) {
      if (delta.error_kind) fail(*delta.error_kind, "{}", delta.error);
      if (sink) sink(delta.prompt_logits);
      for (size_t at = 0; at < delta.prompt_logits.size() && next < prompt.ids.size();
           at += vocabulary, ++next) {
        while (piece != prompt.pieces.end() && piece->end() <= next) ++piece;
        if (piece != prompt.pieces.end() && piece->first <= next) continue;
        const std::span<const float> row = delta.prompt_logits.subspan(at, vocabulary);
        surprise += log_sum_exp(row) - row[prompt.ids[next]];
        ++counted;
      }
    }
  }
  if (counted == 0) return std::nullopt;
  return std::exp(surprise / static_cast<double>(counted));
}

}  // namespace triga
