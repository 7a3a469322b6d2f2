// NumPy's arrays and scalars, as openpi packs them. Errors are kInvalidArgument, and name `what`.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/policy/msgpack_reader.h"

namespace triga::server {

// Of real numbers. Its data lies in the message, at any alignment, and is as long as its shape says.
struct PackedArray {
  std::vector<size_t> shape;
  std::string_view dtype;  // such as "<f4"
  std::string_view data;

  char kind() const { return dtype[1]; }  // 'b', 'i', 'u' or 'f'
  size_t item_size() const { return dtype[2] - '0'; }
  std::vector<float> floats() const;
};

// Of a text, or of bytes, which older packers write for one.
std::optional<std::string_view> text_of(const Packed& value);

bool is_packed_array(const Packed& value);
// Empty unless it is an array with a proper shape. Its dtype and data may be anything.
std::optional<std::vector<size_t>> claimed_shape(const Packed& value);
PackedArray read_array(const Packed& value, std::string_view what);

// What a NumPy scalar holds; any other value as it is.
const Packed& without_numpy_scalar(const Packed& value);

struct Numbers {
  std::vector<size_t> shape;
  std::vector<float> values;
};

// An array, a number, or a list of those that all have one shape.
Numbers read_numbers(const Packed& value, std::string_view what);

}  // namespace triga::server
