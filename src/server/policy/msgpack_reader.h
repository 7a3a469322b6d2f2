// MessagePack from a client. nlohmann's reader refuses the binary keys that mark openpi's arrays, and
// msgpack-c allocates whatever length a message claims.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

namespace triga::server {

constexpr size_t kMaxMsgpackDepth = 16;
constexpr size_t kMaxMsgpackValues = 65'536;  // an array's bytes are one

// Its texts and bytes lie in the message.
struct Packed {
  struct Text {
    std::string_view bytes;  // not checked to be UTF-8
  };
  struct Bytes {
    std::string_view bytes;
  };
  struct Extension {};
  struct List {
    std::vector<Packed> items;
  };
  struct Map {
    std::vector<Packed> items;  // a key and its value in turn
  };

  // An int64_t is below 0.
  std::variant<std::monostate, bool, uint64_t, int64_t, double, Text, Bytes, Extension, List, Map> value;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&value);
  }

  // Such as "a list", for a message.
  std::string_view kind() const;
};

// The one value that is the whole of `message`. Errors are kInvalidFile or kLimitExceeded.
Packed read_msgpack(std::string_view message);

}  // namespace triga::server
