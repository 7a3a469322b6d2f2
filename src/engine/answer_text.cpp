#include "engine/answer_text.h"

namespace triga {

AnswerText::AnswerText(const Tokenizer& tokenizer, const PlannedRequest& request)
    : decoder_(tokenizer, !request.params.skip_special_tokens,
               request.reply_format ? StreamDecoder::Start::kNewText : StreamDecoder::Start::kContinuation),
      stops_(request.params.stop, tokenizer.max_token_bytes()) {
  if (request.reply_format) parser_.emplace(request.reply_format);
  piece_.reserve(tokenizer.max_token_bytes());
}

void AnswerText::add_to(CompletionDelta& delta) {
  piece_.clear();
  if (delta.token_id && delta.finish_reason != FinishReason::kStop) decoder_.push(*delta.token_id, piece_);
  if (delta.finish_reason) decoder_.finish(piece_);

  std::string_view content = piece_;
  if (parser_) {
    const reply::Piece parts = parser_->push(delta.token_id, piece_, delta.finish_reason.has_value());
    content = parts.content;
    delta.reasoning = parts.reasoning;
    delta.tool_calls = parts.tool_calls;
    if (parser_->is_complete() && !delta.finish_reason) delta.finish_reason = FinishReason::kStop;
  }
  delta.text = stops_.push(content, delta.finish_reason.has_value());
  if (stops_.stopped() && delta.token_id) delta.finish_reason = FinishReason::kStop;
  if (delta.finish_reason == FinishReason::kStop && parser_ && parser_->has_tool_calls())
    delta.finish_reason = FinishReason::kToolCalls;
}

}  // namespace triga
