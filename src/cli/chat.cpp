#include "cli/chat.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/line_editor.h"
#include "cli/output.h"
#include "platform/terminal.h"

namespace triga::cli {
namespace {

constexpr std::string_view kHelp =
    "/clear forgets the conversation. Ctrl-C stops an answer. /exit or Ctrl-D leaves. End a line with \\ to "
    "go on.";

// Empty when the user leaves. Ctrl-C drops what was typed.
std::optional<std::string> read_message(LineEditor& editor, InterruptFlag& interrupt) {
  std::string message;
  while (true) {
    interrupt.take();
    const std::optional<std::string> line = editor.read(message.empty() ? "> " : "... ");
    if (!line) {
      print_note("");
      return interrupt.take() ? std::optional<std::string>("") : std::nullopt;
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

}  // namespace

bool wants_chat(const Input& input, const CommonOptions& options) {
  return !input.given() && !input.raw && !options.json && input_is_terminal();
}

void chat(const AnswerSource& source, const std::optional<std::string>& system, const SamplingParams& params,
          const CommonOptions& options) {
  std::vector<ChatMessage> messages;
  if (system) messages.push_back({"system", *system});
  const size_t preamble = messages.size();

  InterruptFlag interrupt;
  LineEditor editor;
  print_note(kHelp);
  while (const std::optional<std::string> message = read_message(editor, interrupt)) {
    const std::string_view typed = trim(*message);
    if (typed.empty()) continue;
    if (typed == "/exit" || typed == "/quit" || typed == "/bye") return;
    if (is_command(typed)) {
      if (typed == "/clear") messages.resize(preamble);
      print_note(typed == "/clear" ? "The conversation is cleared." : kHelp);
      continue;
    }

    messages.push_back({"user", *message});
    try {
      const CompletionOutput answer = stream_answer(source, Prompt::chat(messages), params, options, [&] {
                                        return interrupt.take();
                                      }).outputs[0];
      if (answer.finish_reason == FinishReason::kAbort) print_note("The answer was stopped.");
      if (answer.finish_reason != FinishReason::kAbort || !answer.text.empty())
        messages.push_back({"assistant", answer.text, answer.reasoning});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kIo || error.kind() == ErrorKind::kUnsupported) throw;
      print_error(error.what());
      if (error.kind() == ErrorKind::kContextOverflow) print_note("Type /clear to start again.");
    }
    if (messages.back().role == "user") messages.pop_back();  // it got no answer
  }
}

}  // namespace triga::cli
