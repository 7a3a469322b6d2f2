// Converts standard input between f32 and a DType, for the Python tests. Exits with 1 if quantize refuses.
//   quantize_probe to|from DTYPE
#include <cstdio>
#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "base/quantize.h"
#include "platform/files.h"

int main(int argc, char** argv) {
  using namespace triga;
  if (argc != 3) return 2;
  const DType dtype = parse_dtype(argv[2]).value();
  const std::string input = read_standard_input(kGiB);
  const auto* bytes = reinterpret_cast<const std::byte*>(input.data());

  if (std::string_view(argv[1]) == "from") {
    std::vector<float> values(input.size() / info(dtype).block_bytes * info(dtype).block_values);
    dequantize(dtype, bytes, values);
    std::fwrite(values.data(), sizeof(float), values.size(), stdout);
    return 0;
  }
  std::vector<float> values(input.size() / sizeof(float));
  std::memcpy(values.data(), bytes, values.size() * sizeof(float));
  std::vector<std::byte> stored(byte_size(dtype, values.size()));
  if (!quantize(dtype, values, stored.data())) return 1;
  std::fwrite(stored.data(), 1, stored.size(), stdout);
  return 0;
}
