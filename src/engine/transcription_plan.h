// A request to transcribe, checked. Any thread may make one, and any number of engines run it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/model.h"
#include "engine/prompt_form.h"
#include "engine/transcription_rules.h"
#include "models/towers/audio_encoder.h"

namespace triga {

struct TranscriptionPlan {
  MediaFile file;
  AudioConfig audio;
  AudioFramer framer;
  Tokenizer tokenizer;
  SpeechTokens tokens;
  std::vector<TokenId> prompt;      // of each window; it ends with the start token
  std::optional<TokenId> language;  // empty if it is to be detected, and in a model for English alone
  bool translates = false;
  bool wants_times = false;
};

// The model is a speech model. Throws for all that is wrong with the options or with the file's header.
std::shared_ptr<const TranscriptionPlan> plan_transcription(const Model& model, const Tokenizer& tokenizer,
                                                            const Speech& speech,
                                                            const SamplingParams& params);

}  // namespace triga
