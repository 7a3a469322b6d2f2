#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/tokenizer.h"

namespace triga {

// Turns a task into the tokens that a policy reads. It keeps the last, as a task seldom changes. Any thread
// may call it.
class TaskEncoder {
 public:
  TaskEncoder(Tokenizer tokenizer, size_t vocabulary, size_t max_tokens);

  // Ends it with a newline, unless it has one. One that is too long is refused, where LeRobot would cut it.
  void encode(std::string_view task, std::vector<TokenId>& tokens);

  TokenId special_token(std::string_view text) const;

 private:
  std::vector<TokenId> tokenize(std::string_view task) const;
  void check_in_vocabulary(TokenId id) const;

  Tokenizer tokenizer_;
  size_t vocabulary_;
  size_t max_tokens_;

  std::mutex mutex_;
  std::string last_task_;
  std::vector<TokenId> last_tokens_;  // empty until there has been one
};

}  // namespace triga
