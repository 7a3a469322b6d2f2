// Gathers what one push makes certain.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/reply_parser.h"

namespace triga::reply {

class Output {
 public:
  std::string& reasoning() { return reasoning_; }
  std::string& content() { return content_; }

  void begin_call(std::string_view name);
  // Where more of the latest call goes.
  std::string& arguments();
  // In the whole reply.
  size_t call_count() const { return call_count_; }

  // Views into this object.
  Piece piece();
  // Keeps the count of calls, and the texts' memory.
  void clear();

 private:
  struct CallPart {
    size_t index;
    std::string id{}, name{}, arguments{};
  };

  std::string reasoning_;
  std::string content_;
  std::vector<CallPart> parts_;
  std::vector<ToolCallDelta> deltas_;
  size_t call_count_ = 0;
};

}  // namespace triga::reply
