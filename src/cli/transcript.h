// What `infer` does differently for a speech model.
#pragma once

#include <span>

#include "base/json.h"
#include "cli/answer.h"
#include "cli/arguments.h"

namespace triga::cli {

// `media` is what the command names. Throws unless that is one recording, and for options that only a chat
// could use.
Prompt transcription_prompt(const InferCommand& command, std::span<const Media> media,
                            const std::string& text);

// Its text comes a segment at a time, each on a line after its times.
AnswerSource with_times(AnswerSource source);

// For --json: segments, language and duration.
Json transcript_json(const RequestOutput& output);

}  // namespace triga::cli
