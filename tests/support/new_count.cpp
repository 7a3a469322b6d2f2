#include "support/new_count.h"

#include <cstdlib>
#include <new>

namespace {
thread_local size_t calls = 0;
}

size_t triga::test::calls_to_new() { return calls; }

void* operator new(size_t size, const std::nothrow_t&) noexcept {
  ++calls;
  return std::malloc(size);
}

void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
