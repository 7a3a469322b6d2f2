#include "cli/chat.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/line_editor.h"
#include "cli/media_input.h"
#include "cli/output.h"
#include "platform/files.h"
#include "platform/terminal.h"

namespace triga::cli {
namespace {

constexpr std::string_view kHelp =
    "/clear forgets the conversation. Ctrl-C stops an answer. /exit or Ctrl-D leaves. End a line with \\ to "
    "go on.\n/image FILE and /audio FILE attach to the next message, and /detach takes them off.";

// Empty when the user leaves. Ctrl-C drops what was typed.
std::optional<std::string> read_message(LineEditor& editor, InterruptFlag& interrupt) {
  std::string message;
  while (true) {
    interrupt.take();
    const std::optional<std::string> line = editor.read(message.empty() ? "> " : "... ");
    if (!line) {
      print_note("");
      if (!interrupt.take()) return std::nullopt;
      message.clear();
      continue;
    }
    message += *line;
    if (input_is_waiting()) {  // the lines of a paste are one message
      message += '\n';
    } else if (line->ends_with('\\')) {
      message.back() = '\n';
    } else {
      return message;
    }
  }
}

// "/word", but not a path or a sentence that starts with a slash.
bool is_command(std::string_view text) {
  return text.starts_with('/') &&
         std::ranges::all_of(text.substr(1), [](char c) { return c >= 'a' && c <= 'z'; });
}

// A terminal quotes or escapes the name of a file that is dropped on it.
std::string typed_path(std::string_view typed) {
  if (typed == "-") return "./-";  // standard input is the terminal
  if (std::error_code ignored; exists(expand_user(typed), ignored)) return std::string(typed);
  if (typed.size() >= 2 && typed.front() == typed.back() && (typed[0] == '\'' || typed[0] == '"'))
    return std::string(typed.substr(1, typed.size() - 2));
  if (std::filesystem::path::preferred_separator == '\\') return std::string(typed);
  std::string path;
  for (size_t i = 0; i < typed.size(); ++i) path += typed[typed[i] == '\\' && i + 1 < typed.size() ? ++i : i];
  return path;
}

// Takes the lines "/image FILE" and "/audio FILE" off the start of a message, which a paste may go on from.
std::vector<MediaPath> take_attachments(std::string& message) {
  std::vector<MediaPath> paths;
  while (true) {
    const size_t end = message.find('\n');
    const std::string_view line = trim(std::string_view(message).substr(0, end));
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    if (word != "/image" && word != "/audio") return paths;
    if (word == line) fail(ErrorKind::kInvalidArgument, "{0} needs a file: {0} FILE", word);
    paths.push_back({word == "/image" ? MediaKind::kImage : MediaKind::kAudio,
                     typed_path(trim(line.substr(word.size())))});
    message.erase(0, end == std::string::npos ? end : end + 1);
  }
}

void tell_of(const std::vector<Media>& attached) {
  if (attached.empty()) return;
  print_note(fmt::format("{} with the next message.",
                         attached.size() == 1 ? "1 file goes" : fmt::format("{} files go", attached.size())));
}

// Attaches all that the message names, or nothing. False unless there is then a message to send.
bool attach(std::string& message, std::vector<Media>& attached) {
  try {
    const std::vector<Media> media = checked_copies(open_media(take_attachments(message)));
    attached.insert(attached.end(), media.begin(), media.end());
    if (media.empty() || !trim(message).empty()) return true;
    tell_of(attached);
  } catch (const Error& error) {
    print_error(error.what());
  }
  return false;
}

}  // namespace

bool wants_chat(const Input& input, const CommonOptions& options) {
  return !input.given() && !input.raw && !options.json && input_is_terminal();
}

void chat(const AnswerSource& source, const std::optional<std::string>& system, std::vector<Media> attached,
          const SamplingParams& params, const CommonOptions& options) {
  std::vector<ChatMessage> messages;
  if (system) messages.push_back({"system", *system});
  const size_t preamble = messages.size();

  InterruptFlag interrupt;
  LineEditor editor;
  print_note(kHelp);
  tell_of(attached);
  while (std::optional<std::string> message = read_message(editor, interrupt)) {
    if (!attach(*message, attached)) continue;
    const std::string_view typed = trim(*message);
    if (typed.empty() && attached.empty()) continue;
    if (typed == "/exit" || typed == "/quit" || typed == "/bye") return;
    if (is_command(typed)) {
      if (typed == "/clear") messages.resize(preamble);
      if (typed == "/clear" || typed == "/detach") attached.clear();
      print_note(typed == "/clear"    ? "The conversation is cleared."
                 : typed == "/detach" ? "Nothing is attached."
                                      : kHelp);
      continue;
    }

    const bool has_media = !attached.empty();
    messages.push_back({.role = "user", .content = *message, .media = std::exchange(attached, {})});
    try {
      const CompletionOutput answer = stream_answer(source, Prompt::chat(messages), params, options, [&] {
                                        return interrupt.take();
                                      }).outputs[0];
      if (answer.finish_reason == FinishReason::kAbort) print_note("The answer was stopped.");
      if (answer.finish_reason != FinishReason::kAbort || !answer.text.empty())
        messages.push_back({"assistant", answer.text, answer.reasoning});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kIo || (error.kind() == ErrorKind::kUnsupported && !has_media)) throw;
      print_error(error.what());
      if (error.kind() == ErrorKind::kContextOverflow) print_note("Type /clear to start again.");
    }
    if (messages.back().role != "user") continue;
    messages.pop_back();  // it got no answer
    if (has_media) print_note("The message is forgotten, with what was attached to it.");
  }
}

}  // namespace triga::cli
