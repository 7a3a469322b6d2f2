#include "engine/policy/task_encoder.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "base/utf8.h"

namespace triga {

TaskEncoder::TaskEncoder(Tokenizer tokenizer, size_t vocabulary, size_t max_tokens)
    : tokenizer_(std::move(tokenizer)), vocabulary_(vocabulary), max_tokens_(max_tokens) {}

void TaskEncoder::encode(std::string_view task, std::vector<TokenId>& tokens) {
  const std::lock_guard lock(mutex_);
  if (last_tokens_.empty() || task != last_task_) {
    std::vector<TokenId> fresh = tokenize(task);
    last_task_ = task;
    last_tokens_ = std::move(fresh);
  }
  tokens = last_tokens_;
}

std::vector<TokenId> TaskEncoder::tokenize(std::string_view task) const {
  if (tokenizer_.least_tokens(task.size()) > max_tokens_) {
    fail(ErrorKind::kContextOverflow, "the task is too long: it has {} bytes, and the policy takes {} tokens",
         task.size(), max_tokens_);
  }
  if (const auto offset = find_invalid_utf8(task))
    fail(ErrorKind::kInvalidArgument, "the task is not UTF-8, at byte {}", *offset);

  if (trim(task).empty()) log_warning("the task is empty, so the policy is told nothing of what to do");
  std::vector<TokenId> tokens = tokenizer_.encode(std::string(task) + (task.ends_with('\n') ? "" : "\n"));
  if (tokens.size() > max_tokens_) {
    fail(ErrorKind::kContextOverflow,
         "the task is too long: it has {} tokens with its newline, and the policy takes {}", tokens.size(),
         max_tokens_);
  }
  for (const TokenId id : tokens) check_in_vocabulary(id);
  return tokens;
}

TokenId TaskEncoder::special_token(std::string_view text) const {
  const std::optional<TokenId> id = tokenizer_.find_added_token(text);
  if (!id)
    fail(ErrorKind::kInvalidFile, "the policy needs the token {}, which its tokenizer lacks", quote(text));
  check_in_vocabulary(*id);
  return *id;
}

void TaskEncoder::check_in_vocabulary(TokenId id) const {
  if (static_cast<size_t>(id) < vocabulary_) return;
  fail(ErrorKind::kInvalidFile,
       "the tokenizer does not belong to the policy: it gives the id {}, and the policy knows {} tokens", id,
       vocabulary_);
}

}  // namespace triga
