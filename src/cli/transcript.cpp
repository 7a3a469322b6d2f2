#include "cli/transcript.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "server/reply_format.h"
#include "server/subtitles.h"

namespace triga::cli {

Prompt transcription_prompt(const InferCommand& command, std::span<const Media> media,
                            const std::string& text) {
  const Input& input = command.input;
  const std::string& model = command.options.model;
  if (input.media.size() != 1 || input.media[0].kind != MediaKind::kAudio) {
    fail(ErrorKind::kInvalidArgument, "{} is a speech model, and takes just one recording: --audio FILE",
         model);
  }
  if (input.system || input.chat_template_file || command.json_schema_file) {
    fail(ErrorKind::kInvalidArgument,
         "{} is a speech model, and takes none of --system, --chat-template and --json-schema", model);
  }
  TranscriptionOptions options = command.speech;
  options.prompt = text;
  return Prompt::transcription(media[0], options);
}

AnswerSource with_times(AnswerSource source) {
  return [source = std::move(source)](const Prompt& prompt, const CompletionStreamCallback& on_delta,
                                      const Cancelled& cancelled) {
    const auto show_segments = [&](const CompletionDelta& delta) {
      std::string lines;
      for (const TranscriptSegment& segment : delta.segments)
        lines += fmt::format("[{}] {}\n", server::time_span(segment), trim(segment.text));
      return on_delta({.text = lines});
    };
    return source(prompt, show_segments, cancelled);
  };
}

Json transcript_json(const RequestOutput& output) {
  const CompletionOutput& answer = output.outputs[0];
  return {{"segments", server::segments_json(answer.segments)},
          {"language", answer.language},
          {"duration", output.profile.audio_duration}};
}

}  // namespace triga::cli
