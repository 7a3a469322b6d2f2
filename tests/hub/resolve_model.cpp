// resolve_model MODEL [--no-weights]: prints what the name means, for test_resolve.py.
#include <cstdio>

#include "hub/store.h"
#include "triga/error.h"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  try {
    std::fputs(triga::hub::resolve_model(argv[1], {.needs_weights = argc == 2}).c_str(), stdout);
    return 0;
  } catch (const triga::Error& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
