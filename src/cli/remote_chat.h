// Answers from a server, by OpenAI's chat protocol.
#pragma once

#include <string>

#include "cli/answer.h"
#include "cli/server_connection.h"

namespace triga::cli {

// Throws, saying why, unless the server answers and has the model. A missing or wrong key is
// kInvalidArgument.
void check_serves(const ServerAddress& server, const std::string& model, long timeout_ms);

// For prompts that are chats.
AnswerSource answers_of(ServerAddress server, std::string model, const SamplingParams& params);

}  // namespace triga::cli
