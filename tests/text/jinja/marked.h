#pragma once

#include <string>
#include <vector>

#include "base/byte_range.h"

namespace triga::test {

// The text with each of the sorted ranges between « and ».
inline std::string marked(std::string text, const std::vector<ByteRange>& ranges) {
  for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
    text.insert(range->end, "»").insert(range->begin, "«");
  }
  return text;
}

}  // namespace triga::test
