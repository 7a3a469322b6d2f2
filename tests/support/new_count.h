#pragma once

#include <cstddef>

namespace triga::test {

// This thread's calls to operator new so far. A program gets the counting one by linking triga_new_count.
size_t calls_to_new();

}  // namespace triga::test
