#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "media/media_file.h"
#include "triga/prompt.h"

namespace triga {

struct PlainText {
  std::string text;
  bool add_bos = true;
};

// As OpenAI defines it. A part may also be a media_part().
using ChatRequest = std::shared_ptr<const Json>;

struct Speech {
  MediaFile audio;
  TranscriptionOptions options;
};

// What a Prompt holds.
using PromptForm = std::variant<PlainText, std::vector<TokenId>, ChatRequest, Speech>;

struct Prompt::Content {
  PromptForm form;
};

struct Media::Content {
  MediaFile file;
};

// Throws if it has been moved from.
const MediaFile& file_of(const Media& media);

// A part of a message's content that holds a copy of the file. It has no form as JSON text.
Json media_part(const MediaFile& file);

// Throws if the prompt has been moved from.
const PromptForm& form_of(const Prompt& prompt);

// As parse_json, for JSON that a caller gave as a string: its faults are kInvalidArgument.
Json parse_argument(std::string_view text, std::string_view name);

}  // namespace triga
