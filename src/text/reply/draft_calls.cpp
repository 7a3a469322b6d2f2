#include "text/reply/draft_calls.h"

namespace triga::reply {

DraftCalls::DraftCalls(const Format& format, std::string& reasoning)
    : format_(format), reasoning_(reasoning) {
  // A grammar leaves thinking free, so a call there has not been held to its schema.
  if (!format.constrained) openers_ = call_openers(format);
}

void DraftCalls::feed(char c) {
  if (trial_) {
    trial_->feed(c);
    if (trial_output_.content().empty()) {
      text_ += c;
      return;
    }
    dismiss();
  }
  const bool opens_call = tags_.feed(c, openers_).has_value();
  reasoning_ += tags_.released();
  if (!opens_call) return;
  text_ = tags_.held();
  trial_output_.clear();
  trial_.emplace(format_, trial_output_, false);
  for (const char opener : text_) trial_->feed(opener);
}

void DraftCalls::end(Ending ending) {
  tags_.release();
  reasoning_ += tags_.released();
  if (trial_ && !(trial_->finish(ending) && trial_output_.content().empty())) dismiss();
  trial_.reset();
}

void DraftCalls::dismiss() {
  reasoning_ += text_;
  text_.clear();
  trial_.reset();
}

}  // namespace triga::reply
