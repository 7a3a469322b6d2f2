// Sleeping until a word changes. A wait may end for no reason.
#pragma once

#include <atomic>
#include <cstdint>

namespace triga {

#ifdef _WIN32
// Through the system: MinGW's std::atomic::wait goes through a shared condition variable.
void wait_while_equal(const std::atomic<uint32_t>& word, uint32_t value);
void wake_waiters(std::atomic<uint32_t>& word);
#else
inline void wait_while_equal(const std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }
inline void wake_waiters(std::atomic<uint32_t>& word) { word.notify_all(); }
#endif

}  // namespace triga
