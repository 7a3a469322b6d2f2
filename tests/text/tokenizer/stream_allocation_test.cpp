#include <cstdlib>
#include <new>

#include <gtest/gtest.h>

#include "text/tokenizer/sample.h"

namespace {
thread_local size_t allocations = 0;
}

void* operator new(size_t size, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(size);
}

void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace triga::test {

TEST(Stream, AllocatesNothing) {
  for (const Sample& sample : {Sample{}, Sample{.decoder = R"({"type": "ByteLevel"})"}}) {
    const Tokenizer tokenizer = sample.load();
    StreamDecoder stream(tokenizer, true);
    std::string text;
    text.reserve(tokenizer.max_token_bytes() * tokenizer.size());
    const size_t before = allocations;
    ASSERT_GT(before, 0U);
    for (TokenId id = 0; id <= kThink; ++id) stream.push(id, text);
    stream.finish(text);
    EXPECT_EQ(allocations, before);
  }
}

}  // namespace triga::test
