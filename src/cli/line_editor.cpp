#include "cli/line_editor.h"

#include <clocale>
#include <cstdio>
#include <new>
#include <string_view>

#include <histedit.h>
#include <langinfo.h>

namespace triga::cli {

struct LineEditor::State {
  std::unique_ptr<History, decltype(&history_end)> lines{history_init(), history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor{el_init("triga", stdin, stderr, stderr), el_end};
  std::string prompt;

  static char* prompt_of(EditLine* editor) {
    void* state = nullptr;
    el_get(editor, EL_CLIENTDATA, &state);
    return static_cast<State*>(state)->prompt.data();
  }
};

LineEditor::LineEditor() {
  // In any other encoding, libedit drops all that is not ASCII.
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");

  state_ = std::make_unique<State>();
  EditLine* editor = state_->editor.get();
  if (editor == nullptr || state_->lines == nullptr) throw std::bad_alloc();
  HistEvent event;
  history(state_->lines.get(), &event, H_SETSIZE, 1000);
  el_set(editor, EL_CLIENTDATA, state_.get());
  el_set(editor, EL_PROMPT, &State::prompt_of);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, state_->lines.get());
  el_set(editor, EL_SIGNAL, 1);  // restores the terminal around a signal, and follows its size
  el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor, EL_BIND, "^I", "ed-insert", nullptr);
  el_source(editor, nullptr);
}

LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read(const std::string& prompt) {
  state_->prompt = prompt;
  int size = 0;
  const char* typed = el_gets(state_->editor.get(), &size);
  if (typed == nullptr) return std::nullopt;
  std::string line = typed;
  if (line.ends_with('\n')) line.pop_back();
  HistEvent event;
  if (!line.empty()) history(state_->lines.get(), &event, H_ENTER, line.c_str());
  return line;
}

}  // namespace triga::cli
