#pragma once

#include <cstddef>
#include <string_view>

namespace triga {

// Zeroed, page-aligned memory. A page is taken from the system only when first touched, so a large
// reservation costs what is used of it.
class Pages {
 public:
  // `purpose` names the memory in the error, such as "the KV cache".
  Pages(size_t bytes, std::string_view purpose);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_;
};

}  // namespace triga
