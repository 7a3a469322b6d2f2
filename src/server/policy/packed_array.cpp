#include "server/policy/packed_array.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/error.h"
#include "base/float16.h"
#include "base/tensor.h"

namespace triga::server {
namespace {

constexpr size_t kMaxArrayRank = 8;
// In a state or in noise. Each becomes a float, however few bytes it came in.
constexpr size_t kMaxNumbers = size_t{1} << 20;

const Packed* packed_member(const Packed& value, std::string_view key) {
  const auto* map = value.as<Packed::Map>();
  for (size_t i = 0; map != nullptr && i < map->items.size(); i += 2) {
    if (text_of(map->items[i]) == key) return &map->items[i + 1];
  }
  return nullptr;
}

bool is_real_dtype(std::string_view dtype) {
  const auto is_one_of = [](char c, std::string_view all) { return all.find(c) != std::string_view::npos; };
  if (dtype.size() != 3 || !is_one_of(dtype[0], dtype[2] == '1' ? "<>|" : "<>")) return false;
  return is_one_of(dtype[1], "biuf") && is_one_of(dtype[2], dtype[1] == 'b'   ? "1"
                                                            : dtype[1] == 'f' ? "248"
                                                                              : "1248");
}

bool has_size_of_shape(const PackedArray& array) {
  if (std::ranges::count(array.shape, 0U) != 0) return array.data.empty();
  size_t bytes = array.item_size();
  for (const size_t length : array.shape) {
    if (__builtin_mul_overflow(bytes, length, &bytes)) return false;
  }
  return bytes == array.data.size();
}

template <class Bits, class Convert>
std::vector<float> converted_items(const PackedArray& array, Convert convert) {
  const bool is_swapped = (array.dtype[0] == '>') != (std::endian::native == std::endian::big);
  std::vector<float> values(array.data.size() / sizeof(Bits));
  for (size_t i = 0; i < values.size(); ++i) {
    const char* item = array.data.data() + i * sizeof(Bits);
    Bits bits = 0;
    auto* to = reinterpret_cast<char*>(&bits);
    is_swapped ? std::reverse_copy(item, item + sizeof(Bits), to) : std::copy_n(item, sizeof(Bits), to);
    values[i] = static_cast<float>(convert(bits));
  }
  return values;
}

template <class Number>
std::vector<float> items_as_floats(const PackedArray& array) {
  return converted_items<Number>(array, [](Number number) { return number; });
}

std::optional<float> number_of(const Packed& value) {
  if (const auto* number = value.as<double>()) return static_cast<float>(*number);
  if (const auto* number = value.as<uint64_t>()) return static_cast<float>(*number);
  if (const auto* number = value.as<int64_t>()) return static_cast<float>(*number);
  if (const auto* truth = value.as<bool>()) return *truth ? 1.0F : 0.0F;
  return std::nullopt;
}

void check_number_count(size_t count, std::string_view what) {
  if (count > kMaxNumbers) fail(ErrorKind::kInvalidArgument, "{} has more than {} values", what, kMaxNumbers);
}

}  // namespace

std::vector<float> PackedArray::floats() const {
  const size_t size = item_size();
  switch (kind()) {
    case 'b': return converted_items<uint8_t>(*this, [](uint8_t truth) { return truth != 0; });
    case 'f':
      return size == 2   ? converted_items<uint16_t>(*this, f16_to_float)
             : size == 4 ? items_as_floats<float>(*this)
                         : items_as_floats<double>(*this);
    case 'i':
      return size == 1   ? items_as_floats<int8_t>(*this)
             : size == 2 ? items_as_floats<int16_t>(*this)
             : size == 4 ? items_as_floats<int32_t>(*this)
                         : items_as_floats<int64_t>(*this);
    default:
      return size == 1   ? items_as_floats<uint8_t>(*this)
             : size == 2 ? items_as_floats<uint16_t>(*this)
             : size == 4 ? items_as_floats<uint32_t>(*this)
                         : items_as_floats<uint64_t>(*this);
  }
}

std::optional<std::string_view> text_of(const Packed& value) {
  if (const auto* text = value.as<Packed::Text>()) return text->bytes;
  if (const auto* bytes = value.as<Packed::Bytes>()) return bytes->bytes;
  return std::nullopt;
}

bool is_packed_array(const Packed& value) { return packed_member(value, "__ndarray__") != nullptr; }

std::optional<std::vector<size_t>> claimed_shape(const Packed& value) {
  const Packed* member = is_packed_array(value) ? packed_member(value, "shape") : nullptr;
  const auto* list = member != nullptr ? member->as<Packed::List>() : nullptr;
  if (list == nullptr || list->items.size() > kMaxArrayRank) return std::nullopt;
  std::vector<size_t> shape;
  for (const Packed& item : list->items) {
    const auto* length = item.as<uint64_t>();
    if (length == nullptr) return std::nullopt;
    shape.push_back(*length);
  }
  return shape;
}

PackedArray read_array(const Packed& value, std::string_view what) {
  if (!is_packed_array(value)) {
    fail(ErrorKind::kInvalidArgument, "{} is {}, and must be a NumPy array as openpi_client packs one", what,
         value.kind());
  }
  const auto text = [&](std::string_view key) {
    const Packed* member = packed_member(value, key);
    const auto found = member != nullptr ? text_of(*member) : std::nullopt;
    if (!found) fail(ErrorKind::kInvalidArgument, "{} is an array without its {}", what, key);
    return *found;
  };
  const std::string_view dtype = text("dtype");
  if (!is_real_dtype(dtype)) {
    fail(ErrorKind::kInvalidArgument,
         "{} has the dtype {}, and must have one of real numbers of up to 64 bits, such as \"<f4\"", what,
         quote(dtype));
  }
  const std::optional<std::vector<size_t>> shape = claimed_shape(value);
  if (!shape)
    fail(ErrorKind::kInvalidArgument, "the shape of {} must be a list of up to {} lengths", what,
         kMaxArrayRank);
  PackedArray array{*shape, dtype, text("data")};
  if (!has_size_of_shape(array)) {
    fail(ErrorKind::kInvalidArgument, "{} has {} bytes, which do not fit its shape {} and its dtype {}", what,
         array.data.size(), describe(array.shape), quote(dtype));
  }
  return array;
}

const Packed& without_numpy_scalar(const Packed& value) {
  const Packed* data =
      packed_member(value, "__npgeneric__") != nullptr ? packed_member(value, "data") : nullptr;
  return data != nullptr ? *data : value;
}

Numbers read_numbers(const Packed& value, std::string_view what) {
  if (is_packed_array(value)) {
    const PackedArray array = read_array(value, what);
    check_number_count(array.data.size() / array.item_size(), what);
    return {array.shape, array.floats()};
  }
  const auto* list = value.as<Packed::List>();
  if (list == nullptr) {
    const Packed& scalar = without_numpy_scalar(value);
    const std::optional<float> number = number_of(scalar);
    if (!number) {
      fail(ErrorKind::kInvalidArgument,
           "{} holds {}, and must be a list of numbers, or a NumPy array as openpi_client packs one", what,
           scalar.kind());
    }
    return {{}, {*number}};
  }
  Numbers all;
  for (const Packed& item : list->items) {
    const Numbers part = read_numbers(item, what);
    if (&item != list->items.data() && part.shape != all.shape) {
      fail(ErrorKind::kInvalidArgument, "{} has parts of the shapes {} and {}", what, describe(all.shape),
           describe(part.shape));
    }
    check_number_count(all.values.size() + part.values.size(), what);
    all.shape = part.shape;
    all.values.insert(all.values.end(), part.values.begin(), part.values.end());
  }
  all.shape.insert(all.shape.begin(), list->items.size());
  return all;
}

}  // namespace triga::server
