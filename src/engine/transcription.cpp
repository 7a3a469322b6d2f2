#include "engine/transcription.h"

#include "base/error.h"

namespace triga {

std::shared_ptr<const TranscriptionPlan> plan_transcription(const Model&, const Tokenizer&, const Speech&,
                                                            const SamplingParams&) {
  fail(ErrorKind::kUnsupported, "no speech model is supported");
}

}  // namespace triga
