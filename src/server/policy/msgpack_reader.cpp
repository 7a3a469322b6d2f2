#include "server/policy/msgpack_reader.h"

#include <array>
#include <bit>

#include "base/error.h"

namespace triga::server {
namespace {

class MsgpackReader {
 public:
  explicit MsgpackReader(std::string_view message) : message_(message), rest_(message) {}

  Packed read_all() {
    Packed value = read(0);
    if (!rest_.empty()) refuse(fmt::format("{} bytes follow its first value", rest_.size()));
    return value;
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorKind::kInvalidFile, "the message is not MessagePack: {}, at byte {} of {}", problem,
         message_.size() - rest_.size(), message_.size());
  }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) refuse("it is cut off");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint64_t big_endian(size_t size) {
    uint64_t number = 0;
    for (const char byte : take(size)) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
  }

  Packed signed_integer(size_t size) {
    const size_t unused = 64 - 8 * size;
    const int64_t number = static_cast<int64_t>(big_endian(size) << unused) >> unused;
    return number < 0 ? Packed{number} : Packed{static_cast<uint64_t>(number)};
  }

  Packed extension(uint64_t size) {
    take(1 + size);  // its type comes first
    return {Packed::Extension{}};
  }

  std::vector<Packed> items(uint64_t count, size_t depth) {
    if (count > rest_.size()) refuse("it is cut off");
    if (depth == kMaxMsgpackDepth)
      fail(ErrorKind::kLimitExceeded, "the message is nested deeper than {} levels", kMaxMsgpackDepth);
    if (count > kMaxMsgpackValues - values_) {
      fail(ErrorKind::kLimitExceeded, "the message has more than {} values. Send an image as a NumPy array.",
           kMaxMsgpackValues);
    }
    values_ += count;
    std::vector<Packed> all(count);
    for (Packed& item : all) item = read(depth + 1);
    return all;
  }

  Packed read(size_t depth) {
    const uint64_t tag = big_endian(1);
    // Most types have a run of tags, each for twice the width of the one before.
    const auto width = [tag](uint64_t first_tag, size_t least = 1) { return least << (tag - first_tag); };
    if (tag <= 0x7f) return {tag};
    if (tag <= 0x8f) return {Packed::Map{items(2 * (tag - 0x80), depth)}};
    if (tag <= 0x9f) return {Packed::List{items(tag - 0x90, depth)}};
    if (tag <= 0xbf) return {Packed::Text{take(tag - 0xa0)}};
    if (tag == 0xc0) return {};
    if (tag == 0xc1) refuse("no value starts with 0xc1");
    if (tag <= 0xc3) return {tag == 0xc3};
    if (tag <= 0xc6) return {Packed::Bytes{take(big_endian(width(0xc4)))}};
    if (tag <= 0xc9) return extension(big_endian(width(0xc7)));
    if (tag == 0xca) return {double{std::bit_cast<float>(static_cast<uint32_t>(big_endian(4)))}};
    if (tag == 0xcb) return {std::bit_cast<double>(big_endian(8))};
    if (tag <= 0xcf) return {big_endian(width(0xcc))};
    if (tag <= 0xd3) return signed_integer(width(0xd0));
    if (tag <= 0xd8) return extension(width(0xd4));
    if (tag <= 0xdb) return {Packed::Text{take(big_endian(width(0xd9)))}};
    if (tag <= 0xdd) return {Packed::List{items(big_endian(width(0xdc, 2)), depth)}};
    if (tag <= 0xdf) return {Packed::Map{items(2 * big_endian(width(0xde, 2)), depth)}};
    return {static_cast<int64_t>(tag) - 0x100};
  }

  const std::string_view message_;
  std::string_view rest_;
  size_t values_ = 1;
};

}  // namespace

std::string_view Packed::kind() const {
  constexpr std::array<std::string_view, std::variant_size_v<decltype(value)>> kKinds = {
      "nil",     "a boolean", "an integer", "a negative integer",
      "a float", "a text",    "bytes",      "an extension type",
      "a list",  "a map"};
  return kKinds[value.index()];
}

Packed read_msgpack(std::string_view message) { return MsgpackReader(message).read_all(); }

}  // namespace triga::server
