// How GGUF spells values, and a reader of them that cannot leave the file.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace triga {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == sizeof(uint64_t),
              "files are read in place");

// The numbering is the format's.
enum class GgufType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64,
};

// A metadata value, left in the file until it is asked for.
struct GgufValue {
  GgufType type = GgufType::kU8;  // for an array, that of its elements
  bool is_array = false;
  size_t count = 1;
  std::span<const std::byte> bytes;  // the elements
};

// Reads a header from front to back. Passing the end of the bytes or the header's limit throws.
class GgufCursor {
 public:
  GgufCursor(std::span<const std::byte> bytes, std::string_view file) : bytes_(bytes), file_(file) {}

  size_t position() const { return position_; }

  template <class Number>
  Number read() {
    Number number;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }

  std::string_view read_string();

  // A type, then a value of that type. `key` is for errors.
  GgufValue read_value(std::string_view key);

  // Throws if `count` of the things named are more than `limit`, or than the remaining bytes could hold.
  void check_count(uint64_t count, std::string_view things, size_t limit, size_t least_bytes_each) const;

 private:
  std::span<const std::byte> take(uint64_t size);

  std::span<const std::byte> bytes_;
  std::string_view file_;
  size_t position_ = 0;
};

// Such as "u32" or "string".
std::string_view name(GgufType type);

}  // namespace triga
