// From a request's body to plain data. What depends on the model is for its RequestPlanner to check.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "devices/power_mode.h"
#include "engine/prompt_form.h"
#include "triga/sampling_params.h"

namespace triga::server {

// What can be asked of a model.
enum class Task {
  kChat,
  kCompletion,
  kEmbedding,
  kRenderChat,
  kRenderCompletion,
  kTokenize,
  kDetokenize,
  kTranscription,
  kTranslation
};

constexpr bool is_speech(Task task) { return task == Task::kTranscription || task == Task::kTranslation; }

enum class TranscriptStyle { kJson, kText, kVerboseJson, kSrt, kVtt };

// What decides the form of a reply.
struct ReplyOptions {
  size_t choices = 1;  // for each prompt
  bool stream = false;
  bool include_usage = false;
  bool echo = false;
  bool base64 = false;
  std::optional<size_t> dimensions;
  bool token_strings = false;
  TranscriptStyle transcript = TranscriptStyle::kJson;
};

struct ApiRequest {
  Task task = Task::kChat;
  std::optional<std::string> model;
  std::optional<PowerMode> power_mode;
  std::vector<PromptForm> prompts;  // at least one
  SamplingParams params;
  ReplyOptions reply;
};

// Throws ApiError. A field that we do not know is ignored, as clients and routers add their own. One that we
// know would change the answer, and do not honour, is refused by name. The body is JSON, whatever
// `content_type` says, but for speech a form.
ApiRequest read_request(Task task, std::string_view body, std::string_view content_type = {});

}  // namespace triga::server
