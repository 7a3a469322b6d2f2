#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "base/error.h"

namespace triga {

// For a message: the names of the first `most` items, each as quote() gives it, or "none".
template <class Items, class Name = std::identity>
std::string quote_list(const Items& items, size_t most, Name name = {}) {
  std::string text;
  size_t listed = 0;
  for (const auto& item : items) {
    if (listed++ == most) return text + " and more";
    text += (text.empty() ? "" : ", ") + quote(std::invoke(name, item));
  }
  return listed == 0 ? "none" : text;
}

}  // namespace triga
