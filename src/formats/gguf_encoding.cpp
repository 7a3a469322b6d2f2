#include "formats/gguf_encoding.h"

#include <array>

#include "base/error.h"
#include "formats/file_kind.h"
#include "formats/limits.h"

namespace triga {
namespace {

struct TypeInfo {
  std::string_view name;
  size_t least_bytes;
};

constexpr auto kTypes = std::to_array<TypeInfo>({
    {"u8", 1},
    {"i8", 1},
    {"u16", 2},
    {"i16", 2},
    {"u32", 4},
    {"i32", 4},
    {"f32", 4},
    {"bool", 1},
    {"string", 8},
    {"array", 12},
    {"u64", 8},
    {"i64", 8},
    {"f64", 8},
});

}  // namespace

std::string_view name(GgufType type) { return kTypes[static_cast<size_t>(type)].name; }

std::string_view GgufCursor::read_string() { return as_text(take(read<uint64_t>())); }

GgufValue GgufCursor::read_value(std::string_view key) {
  const auto read_type = [&] {
    const auto id = read<uint32_t>();
    if (id >= kTypes.size()) {
      fail(ErrorKind::kInvalidFile, "{}: key {} has the unknown value type {}", file_, quote(key), id);
    }
    return static_cast<GgufType>(id);
  };

  GgufValue value{.type = read_type()};
  if (value.type == GgufType::kArray) {
    value.is_array = true;
    value.type = read_type();
    value.count = read<uint64_t>();
    if (value.type == GgufType::kArray) {
      fail(ErrorKind::kUnsupported, "{}: key {} is an array of arrays, which Triga does not read", file_,
           quote(key));
    }
  }
  const size_t element_bytes = kTypes[static_cast<size_t>(value.type)].least_bytes;
  if (value.is_array) check_count(value.count, "values in " + quote(key), kMaxGgufArrayLength, element_bytes);

  const size_t begin = position_;
  if (value.type == GgufType::kString) {
    for (size_t i = 0; i < value.count; ++i) read_string();
  } else {
    take(value.count * element_bytes);
  }
  value.bytes = bytes_.subspan(begin, position_ - begin);
  return value;
}

void GgufCursor::check_count(uint64_t count, std::string_view things, size_t limit,
                             size_t least_bytes_each) const {
  if (count > limit) {
    fail(ErrorKind::kLimitExceeded, "{} claims {} {}, more than the limit of {}", file_, count, things,
         limit);
  }
  if (count * least_bytes_each > bytes_.size() - position_) {
    fail(ErrorKind::kInvalidFile, "{} is cut off: it claims {} {}, but ends at byte {}. Download it again.",
         file_, count, things, bytes_.size());
  }
}

std::span<const std::byte> GgufCursor::take(uint64_t size) {
  if (size > bytes_.size() - position_) {
    fail(ErrorKind::kInvalidFile,
         "{} is cut off: its header needs {} bytes at byte {}, but the file ends at {}. Download it again.",
         file_, size, position_, bytes_.size());
  }
  if (size > kMaxGgufHeaderBytes - position_) {
    fail(ErrorKind::kLimitExceeded, "{} has a header larger than the limit of {} bytes", file_,
         kMaxGgufHeaderBytes);
  }
  position_ += size;
  return bytes_.subspan(position_ - size, size);
}

}  // namespace triga
