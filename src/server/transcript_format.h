// OpenAI's replies to a transcription or a translation.
#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "server/api_request.h"
#include "server/choice.h"
#include "server/http.h"

namespace triga::server {

// For one request, and one thread at a time.
class TranscriptFormat {
 public:
  explicit TranscriptFormat(const ApiRequest& request)
      : task_(request.task), style_(request.reply.transcript) {}

  // Takes the next piece, and gives a stream's event for the text that it adds, if there is any.
  std::optional<std::string> add(const Choice& piece);

  // After the last piece:
  HttpResponse whole() const;
  std::string done_event() const;

 private:
  Json with_figures(Json reply) const;

  const Task task_;
  const TranscriptStyle style_;
  Choice all_;
};

}  // namespace triga::server
