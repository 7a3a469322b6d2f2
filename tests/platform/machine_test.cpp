// What must hold on any machine that the tests run on.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/arithmetic.h"
#include "platform/affinity.h"
#include "platform/cpu_features.h"
#include "platform/dynamic_library.h"
#include "platform/files.h"
#include "platform/machine_state.h"
#include "platform/pages.h"
#include "platform/resources.h"
#include "platform/terminal.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

TEST(Machine, HasCoresAndMemoryToUse) {
  const std::vector<size_t> cpus = allowed_cpus();
  const std::vector<size_t> fast = fast_cpus(cpus);
  EXPECT_TRUE(std::ranges::includes(cpus, fast));
  EXPECT_THAT(default_thread_count(cpus), AllOf(::testing::Ge(1), ::testing::Le(fast.size())));
  EXPECT_GT(available_memory(), kMiB);
  EXPECT_GT(peak_memory(), kMiB);
  EXPECT_FALSE(cpu_name().empty());
}

#ifndef __APPLE__
TEST(Machine, APinnedThreadIsGivenBackAsItWas) {
  const std::vector<size_t> all = allowed_cpus();
  const std::vector<size_t> last = {all.back()};
  {
    const ScopedPin pin(last);
    EXPECT_EQ(allowed_cpus(), last);
  }
  std::thread([&] {
    pin_this_thread(last);
    EXPECT_EQ(allowed_cpus(), last);
  }).join();
  EXPECT_EQ(allowed_cpus(), all);
}
#endif

TEST(Pages, AreZeroedAndAligned) {
  const Pages pages(kMiB + 1, "a test");
  EXPECT_EQ(reinterpret_cast<uintptr_t>(pages.data()) % (4 * kKiB), 0);
  EXPECT_EQ(std::count(pages.data(), pages.data() + pages.size(), std::byte{0}), kMiB + 1);
}

TEST(Pages, NamesWhatDidNotFit) {
  EXPECT_THAT(refusal(ErrorKind::kOutOfMemory, [] { const Pages pages(SIZE_MAX / 2, "the moon"); }),
              HasSubstr("the moon"));
}

TEST(Environment, AVariableIsSeenByUsAndByLibraries) {
  constexpr const char* kName = "TRIGA_TEST_SET";
  set_env(kName, "plain");
  EXPECT_STREQ(std::getenv(kName), "plain");
  const std::string value = "模型" + std::string(5000, 'x');
  set_env(kName, value);
  EXPECT_EQ(get_env(kName), value);
  EXPECT_THAT(environment(), ::testing::Contains(kName + ("=" + value)));
  set_env(kName, "");
  EXPECT_EQ(get_env(kName), std::nullopt);
}

TEST(Environment, AnOverrideHidesAVariableUntilTheNextCall) {
  constexpr const char* kName = "TRIGA_TEST_OVERRIDDEN";
  set_env(kName, "real");
  override_env({{kName, "other"}});
  EXPECT_EQ(get_env(kName), "other");
  override_env({{kName, ""}});
  EXPECT_EQ(get_env(kName), std::nullopt);
  override_env({});
  EXPECT_EQ(get_env(kName), "real");
}

TEST(InterruptFlag, TakesEachInterruptOnce) {
  InterruptFlag flag;
  for (int times = 0; times < 2; ++times) {
    EXPECT_FALSE(flag.take());
    std::raise(SIGINT);
    EXPECT_TRUE(flag.take());
  }
}

}  // namespace
}  // namespace triga::test
