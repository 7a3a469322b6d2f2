// Stands in for libFuzzer's main: runs a fuzz target once on each file named.
#include <cstdint>
#include <string>

#include "platform/files.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string input = triga::read_file(argv[i], size_t{1} << 30);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  }
  return 0;
}
