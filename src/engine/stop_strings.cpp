#include "engine/stop_strings.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace triga {

StopStrings::StopStrings(std::vector<std::string> stops, size_t max_piece_bytes) : stops_(std::move(stops)) {
  if (stops_.size() > kMaxStopStrings) {
    fail(ErrorKind::kLimitExceeded, "there are {} stop strings, more than the limit of {}", stops_.size(),
         kMaxStopStrings);
  }
  for (const std::string& stop : stops_) {
    if (stop.empty() || stop.size() > kMaxStopBytes || find_invalid_utf8(stop)) {
      fail(ErrorKind::kInvalidArgument, "the stop string {} must be from 1 to {} bytes of UTF-8", quote(stop),
           kMaxStopBytes);
    }
  }
  std::ranges::sort(stops_, std::greater(), &std::string::size);
  text_.reserve(max_piece_bytes + (stops_.empty() ? 0 : stops_[0].size()));
}

std::string_view StopStrings::push(std::string_view piece, bool last) {
  text_.erase(0, given_);
  for (const char byte : piece) {
    text_ += byte;
    for (const std::string& stop : stops_) {
      if (!text_.ends_with(stop)) continue;
      stopped_ = true;
      return std::string_view(text_).substr(0, text_.size() - stop.size());
    }
  }
  const std::string_view text = text_;
  const auto may_begin_a_stop = [&](size_t at) {
    return std::ranges::any_of(stops_,
                               [&](const std::string& stop) { return stop.starts_with(text.substr(at)); });
  };
  given_ = last ? text.size() : 0;
  while (given_ < text.size() && !may_begin_a_stop(given_)) ++given_;
  return text.substr(0, given_);
}

}  // namespace triga
