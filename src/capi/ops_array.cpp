#include "capi/ops_array.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/quantize.h"
#include "capi/arguments.h"
#include "capi/call.h"
#include "formats/limits.h"

namespace triga::capi {
namespace {

class BorrowedStorage final : public Storage {
 public:
  explicit BorrowedStorage(std::span<const std::byte> bytes) : bytes_(bytes) {}

  std::span<const std::byte> bytes() const override { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

std::string names_of(bool (*is_listed)(DType)) {
  std::vector<std::string_view> names;
  for (const DType dtype : kAllDTypes) {
    if (is_listed(dtype)) names.push_back(name(dtype));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

size_t bytes_as(DType dtype, const Tensor& tensor) {
  const DTypeInfo& format = info(dtype);
  if (tensor.columns() % format.block_values != 0) {
    fail(ErrorKind::kInvalidArgument, "{} has the shape {}, and a row of {} is whole blocks of {} values",
         tensor.name, triga::describe(tensor.shape), format.name, format.block_values);
  }
  const std::string what = "the size of " + tensor.name;
  size_t values = 1;
  for (const size_t length : tensor.shape) values = checked_mul(values, length, what);
  return checked_mul(values / format.block_values, format.block_bytes, what);
}

// Row by row, so that a large matrix is never in memory as floats.
std::vector<std::byte> quantized(const Tensor& tensor, DType dtype) {
  if (!can_quantize_to(dtype)) {
    fail(ErrorKind::kUnsupported, "Triga reads {}, and does not write it. It writes: {}", name(dtype),
         names_of(can_quantize_to));
  }
  std::vector<std::byte> bytes(bytes_as(dtype, tensor));
  if (bytes.empty()) return bytes;
  std::vector<float> values(tensor.columns());
  const size_t row_bytes = byte_size(dtype, values.size());
  for (size_t row = 0; row * row_bytes < bytes.size(); ++row) {
    dequantize(tensor.dtype, &tensor.bytes[row * tensor.row_bytes()], values);
    if (quantize(dtype, values, &bytes[row * row_bytes])) continue;
    fail(ErrorKind::kInvalidArgument, "row {} of {} has a value that is not finite, or too large for {}", row,
         tensor.name, name(dtype));
  }
  return bytes;
}

}  // namespace

DType read_dtype(triga_string name, DType if_empty, std::string_view what) {
  const std::string text = read_name(name, what);
  const std::optional<DType> dtype = text.empty() ? if_empty : parse_dtype(text);
  if (dtype && !is_grouped(*dtype)) return *dtype;
  fail(ErrorKind::kUnsupported, "{} is {}, which is none of: {}", what, quote(text),
       names_of([](DType) { return true; }));
}

Tensor read_tensor(const triga_array* given, const std::string& what) {
  const triga_array array = read_struct(given, what);
  if (array.rank > kMaxTensorRank)
    fail(ErrorKind::kLimitExceeded, "{} has {} axes, and may have {}", what, array.rank, kMaxTensorRank);
  const std::span<const size_t> shape = read_array(array.shape, array.rank, "the shape of " + what);
  const auto bytes =
      read_array(static_cast<const std::byte*>(array.data), array.size_bytes, "the data of " + what);
  Tensor tensor{what,
                read_dtype(array.dtype, DType::kF32, "the dtype of " + what),
                {shape.begin(), shape.end()},
                bytes,
                std::make_shared<BorrowedStorage>(bytes)};
  if (const size_t needed = bytes_as(tensor.dtype, tensor); needed != bytes.size()) {
    fail(ErrorKind::kInvalidArgument, "{} has {} bytes, and {} of {} takes {}", what, bytes.size(),
         triga::describe(tensor.shape), name(tensor.dtype), needed);
  }
  return tensor;
}

}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

triga_status triga_convert_array(const triga_array* array, triga_string dtype,
                                 const triga_array** converted) {
  return guarded([&] {
    auto& result = result_in(converted, "converted");
    const Tensor tensor = read_tensor(array, "the array");
    const DType wanted = read_dtype(dtype, DType::kF32, "the dtype to convert to");
    Returned returned;
    result = returned.hand_over(
        wanted == DType::kF32 ? describe_array(wanted, tensor.shape, tensor.to_floats(), returned)
                              : describe_array(wanted, tensor.shape, quantized(tensor, wanted), returned));
  });
}
