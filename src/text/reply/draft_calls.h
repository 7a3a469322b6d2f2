// Tool calls inside the thinking block, which a model may only be drafting.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/reply/answer_reader.h"

namespace triga::reply {

// Passes reasoning on, but holds back calls until more reasoning shows that they were drafts.
class DraftCalls {
 public:
  // Keeps the references, and appends to `reasoning`.
  DraftCalls(const Format& format, std::string& reasoning);

  void feed(char c);
  // The thinking is over. Whole calls at its very end stay held.
  void end(Ending ending);

  std::string_view held() const { return text_; }
  // What is held was reasoning after all.
  void dismiss();

 private:
  const Format& format_;
  std::string& reasoning_;
  std::span<const std::string_view> openers_;
  TagFinder tags_;
  std::string text_;
  Output trial_output_;
  std::optional<AnswerReader> trial_;  // has read `text_`
};

}  // namespace triga::reply
