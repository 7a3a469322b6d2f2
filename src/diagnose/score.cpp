#include "diagnose/score.h"

#include <cmath>

#include "base/error.h"
#include "base/scope_exit.h"
#include "engine/sampler.h"

namespace triga {

std::optional<double> score(EngineCore& engine, const std::vector<TokenId>& ids, const LogitsSink& sink) {
  const RequestId request = engine.add_scoring_request(ids);
  const ScopeExit abort([&] { engine.abort_request(request); });
  const size_t vocabulary = engine.vocab_size();
  double surprise = 0;  // in nats
  size_t next = 1;
  while (engine.has_unfinished_requests()) {
    for (const CompletionDelta& delta : engine.step()) {
      if (delta.error_kind) fail(*delta.error_kind, "{}", delta.error);
      if (sink) sink(delta.prompt_logits);
      for (size_t at = 0; at < delta.prompt_logits.size() && next < ids.size(); at += vocabulary) {
        const std::span<const float> row = delta.prompt_logits.subspan(at, vocabulary);
        surprise += log_sum_exp(row) - row[ids[next++]];
      }
    }
  }
  if (ids.size() < 2) return std::nullopt;
  return std::exp(surprise / static_cast<double>(ids.size() - 1));
}

}  // namespace triga
