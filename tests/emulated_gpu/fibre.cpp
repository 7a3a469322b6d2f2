#include "emulated_gpu/fibre.h"

#include <sys/mman.h>

#ifdef TRIGA_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

#include "base/error.h"

#ifdef TRIGA_X86_FIBRES
// Saves only what a call must keep. swapcontext() also saves the signal mask, with a system call.
asm(R"(
  .pushsection .text
  .p2align 5
  .globl triga_switch_stacks
  .hidden triga_switch_stacks
  .type triga_switch_stacks, @function
triga_switch_stacks:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
  .size triga_switch_stacks, . - triga_switch_stacks
  .popsection
)");
#endif

namespace triga::gpu::emulated {
namespace {

constexpr size_t kStackGuardBytes = size_t{64} << 10;
constexpr size_t kStackBytes = size_t{256} << 10;

// Stacks whose tops were whole pages apart would share a few sets of the cache.
size_t next_stagger() {
  static size_t count = 0;
  return count++ * 11 % 64 * 64;
}

}  // namespace

Fibre::~Fibre() {
  if (stack_ != nullptr) munmap(stack_ - kStackGuardBytes, kStackGuardBytes + kStackBytes);
}

void Fibre::prepare(void (*body)()) {
  if (stack_ == nullptr) {
    void* all = mmap(nullptr, kStackGuardBytes + kStackBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    TRIGA_CHECK(all != MAP_FAILED);
    stack_ = static_cast<char*>(all) + kStackGuardBytes;
    TRIGA_CHECK(mprotect(stack_, kStackBytes, PROT_READ | PROT_WRITE) == 0);
  }
#ifdef TRIGA_ADDRESS_SANITIZER
  ASAN_UNPOISON_MEMORY_REGION(stack_, kStackBytes);
  known_bottom_ = stack_;
  known_bytes_ = kStackBytes;
#endif
  const size_t bytes = kStackBytes - next_stagger();
#ifdef TRIGA_X86_FIBRES
  // Six registers, where to return to, and a null for `body` to have been called from.
  void** frame = reinterpret_cast<void**>(stack_ + bytes) - 8;
  for (int index = 0; index < 8; ++index) frame[index] = index == 6 ? reinterpret_cast<void*>(body) : nullptr;
  context_ = static_cast<void*>(frame);
#else
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack_;
  context_.uc_stack.ss_size = bytes;
  context_.uc_link = nullptr;
  makecontext(&context_, body, 0);
#endif
}

#ifdef TRIGA_ADDRESS_SANITIZER
namespace {
Fibre* left = nullptr;
}

void Fibre::leave_for(Fibre& next) {
  left = this;
  __sanitizer_start_switch_fiber(&fake_stack_, next.known_bottom_, next.known_bytes_);
}

void Fibre::arrive(Fibre* resumed) {
  __sanitizer_finish_switch_fiber(resumed != nullptr ? resumed->fake_stack_ : nullptr, &left->known_bottom_,
                                  &left->known_bytes_);
}
#endif

}  // namespace triga::gpu::emulated
