#pragma once

#include <memory>

#include "engine/model.h"
#include "engine/prompt_form.h"
#include "text/tokenizer/tokenizer.h"

namespace triga {

struct TranscriptionPlan;

// The model is a speech model.
std::shared_ptr<const TranscriptionPlan> plan_transcription(const Model& model, const Tokenizer& tokenizer,
                                                            const Speech& speech,
                                                            const SamplingParams& params);

}  // namespace triga
