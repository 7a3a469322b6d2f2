// Reads what -p, -i, --messages and --ids name.
#pragma once

#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "cli/arguments.h"
#include "triga/prompt.h"

namespace triga::cli {

constexpr size_t kMaxInputBytes = 32 * kMiB;

// A file named "-" is standard input.
std::string display_name(const std::string& file);
std::string read_input(const std::string& file);

// For input without media. With none named, it reads standard input, unless that is a terminal.
Prompt read_prompt(const Input& input);

// Likewise, the text of a user's message. With media it may be empty.
std::string read_message_text(const Input& input);
// A user's message, after any --system.
Prompt message_prompt(const Input& input, const std::string& text, const std::vector<Media>& media);

std::vector<TokenId> read_ids(const std::string& file);

// Throws, naming the file, unless it holds JSON.
std::string read_json_text(const std::string& file);

// The source of --chat-template, or empty.
std::string read_chat_template(const Input& input);

}  // namespace triga::cli
