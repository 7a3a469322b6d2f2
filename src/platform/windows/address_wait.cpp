#include "platform/address_wait.h"

#include <windows.h>

namespace triga {

void wait_while_equal(const std::atomic<uint32_t>& word, uint32_t value) {
  WaitOnAddress(const_cast<std::atomic<uint32_t>*>(&word), &value, sizeof value, INFINITE);
}

void wake_waiters(std::atomic<uint32_t>& word) { WakeByAddressAll(&word); }

}  // namespace triga
