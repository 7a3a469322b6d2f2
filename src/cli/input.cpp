#include "cli/input.h"

#include <limits>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/log.h"
#include "base/utf8.h"
#include "platform/files.h"
#include "platform/terminal.h"

namespace triga::cli {
namespace {

std::string checked_text(std::string text, const std::string& source) {
  if (const auto at = find_invalid_utf8(text)) {
    fail(ErrorKind::kInvalidArgument, "{} is not UTF-8, from byte {} on. Save it as UTF-8.", source, *at);
  }
  return text;
}

std::string read_text(const Input& input) {
  if (input.text) return checked_text(*input.text, "the prompt");
  const std::string file = input.text_file.value_or("-");
  std::string text = input.given() || !input_is_terminal() ? read_input(file) : "";
  if (!input.given() && text.empty() && input.media.empty())
    throw UsageError("there is no input. Give one of -p, -i, --messages and --ids.");
  return checked_text(std::move(text), display_name(file));
}

}  // namespace

std::string display_name(const std::string& file) { return file == "-" ? "standard input" : file; }

std::string read_input(const std::string& file) {
  return file == "-" ? read_standard_input(kMaxInputBytes) : read_file(expand_user(file), kMaxInputBytes);
}

std::vector<TokenId> read_ids(const std::string& file) {
  const std::string name = display_name(file);
  const Json list = parse_json(read_input(file), name);
  if (!list.is_array())
    fail(ErrorKind::kInvalidFile, "{} must hold a JSON array of token ids, not a JSON {}", name,
         list.type_name());
  std::vector<TokenId> ids;
  for (const Json& id : list) {
    if (!id.is_number_unsigned() || id.get<uint64_t>() > std::numeric_limits<TokenId>::max()) {
      fail(ErrorKind::kInvalidFile, "{}: item {} is {}, which is no token id", name, ids.size(),
           quote(dump_json(id)));
    }
    ids.push_back(id.get<TokenId>());
  }
  return ids;
}

Prompt read_prompt(const Input& input) {
  if (input.ids_file) return read_ids(*input.ids_file);
  if (input.messages_file) {
    const std::string request = read_input(*input.messages_file);
    const std::string name = display_name(*input.messages_file);
    const Json parsed = parse_json(request, name);
    for (const char* key : {"max_tokens", "max_completion_tokens", "temperature", "top_p", "seed", "stop"}) {
      if (find_member(parsed, key) != nullptr)
        log_warning("{}: \"{}\" is ignored. Sampling is set by options.", name, key);
    }
    return Prompt::chat_json(request);
  }
  if (!input.raw) return message_prompt(input, read_message_text(input), {});
  return input.no_bos ? Prompt::without_bos(read_text(input)) : Prompt(read_text(input));
}

std::string read_message_text(const Input& input) { return std::string(without_bom(read_text(input))); }

Prompt message_prompt(const Input& input, const std::string& text, const std::vector<Media>& media) {
  std::vector<ChatMessage> messages;
  if (input.system) messages.push_back({"system", checked_text(*input.system, "the system message")});
  messages.push_back({.role = "user", .content = text, .media = media});
  return Prompt::chat(messages);
}

std::string read_json_text(const std::string& file) {
  std::string text = read_input(file);
  [[maybe_unused]] const Json checked = parse_json(text, display_name(file));
  return text;
}

std::string read_chat_template(const Input& input) {
  if (!input.chat_template_file) return {};
  const std::string name = display_name(*input.chat_template_file);
  const std::string source = checked_text(read_input(*input.chat_template_file), name);
  if (without_bom(source).empty()) fail(ErrorKind::kInvalidFile, "the chat template {} is empty", name);
  return std::string(without_bom(source));
}

}  // namespace triga::cli
