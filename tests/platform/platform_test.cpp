#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "platform/files.h"
#include "platform/mapped_file.h"
#include "platform/pages.h"
#include "platform/resources.h"
#include "platform/thread_pool.h"
#include "support/refusal.h"
#include "support/temp_folder.h"

namespace triga::test {
namespace {

TEST(ThreadPool, RunsEveryTaskOnceAndNoThreadTwiceAtOnce) {
  for (const size_t threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<int>> inside(threads);
    for (size_t count = 0; count < 300; ++count) {
      std::vector<int> runs(count);
      pool.parallel_for(count, [&](size_t task, size_t thread) {
        EXPECT_EQ(++inside.at(thread), 1);
        ++runs[task];
        --inside[thread];
      });
      ASSERT_EQ(runs, std::vector<int>(count, 1));
    }
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  std::atomic<int> arrived = 0;
  pool.parallel_for(3, [&](size_t, size_t) {  // ends only if three threads are inside at once
    ++arrived;
    while (arrived < 3) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 3);
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(3);
  std::atomic<int> done = 0;
  const auto body = [&](size_t task, size_t) {
    if (task == 40) fail(ErrorKind::kIo, "task {}", task);
    ++done;
  };
  EXPECT_EQ(refusal(ErrorKind::kIo, [&] { pool.parallel_for(50, body); }), "task 40");
  pool.parallel_for(10, body);
  EXPECT_EQ(done, 59);
}

class MockMachine : public ::testing::Test {
 protected:
  void describe_cpus(const std::string& file, const std::vector<std::string>& values) {
    for (size_t cpu = 0; cpu < values.size(); ++cpu) {
      root.write("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/" + file, values[cpu] + "\n");
    }
  }
  size_t threads(const std::vector<size_t>& cpus = {0, 1, 2, 3, 4, 5, 6, 7}) {
    return default_thread_count(cpus, root.path());
  }

  TempFolder root;
};

TEST_F(MockMachine, CountsACoreOnceAndOnlyIfAllowed) {
  EXPECT_EQ(threads(), 8);
  describe_cpus("topology/thread_siblings_list", {"0,4", "1,5", "2-3", "2-3", "0,4", "1,5", "6-7", "6-7"});
  EXPECT_EQ(threads(), 4);
  EXPECT_EQ(threads({0, 4, 5}), 2);
}

TEST_F(MockMachine, LeavesOutLittleCores) {
  describe_cpus("cpu_capacity", {"280", "280", "280", "855", "855", "855", "855", "1024"});
  EXPECT_EQ(threads(), 5);
  EXPECT_EQ(threads({0, 1, 2}), 3);
  EXPECT_EQ(fast_cpus(std::vector<size_t>{1, 2, 3, 7}, root.path()), (std::vector<size_t>{3, 7}));
}

TEST_F(MockMachine, ObeysTheTightestQuota) {
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(threads(), 8);
  root.write("sys/fs/cgroup/pod/cpu.max", "350000 100000\n");
  EXPECT_EQ(threads(), 3);

  root.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(threads(), 8);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(threads(), 1);
}

TEST_F(MockMachine, AvailableMemoryObeysTheCgroup) {
  root.write("proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable:    4194304 kB\n");
  EXPECT_EQ(available_memory(root.path()), 4 * kGiB);
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/memory.max", std::to_string(kGiB));
  root.write("sys/fs/cgroup/memory.stat", "anon 1048576\nfile 900000000\n");
  EXPECT_EQ(available_memory(root.path()), kGiB - kMiB);
}

TEST(Files, EvictedPagesReadTheSame) {
  const TempFolder folder;
  const auto file = map_file(folder.write("data", std::string(200'000, 'x') + "y"));
  file->evict(file->bytes().subspan(70'000));
  EXPECT_EQ(file->bytes().back(), std::byte{'y'});
}

TEST(Files, RefusalsNameTheFile) {
  const TempFolder folder;
  const auto path = folder.write("ten", "0123456789");
  EXPECT_EQ(read_file(path, 10), "0123456789");
  EXPECT_THAT(refusal(ErrorKind::kLimitExceeded, [&] { read_file(path, 9); }), HasSubstr("ten"));
  EXPECT_THAT(refusal(ErrorKind::kNotFound, [&] { map_file(folder.path() / "none"); }), HasSubstr("none"));
  EXPECT_THAT(refusal(ErrorKind::kInvalidFile, [&] { map_file(folder.path()); }),
              HasSubstr("not a regular file"));
}

TEST(Files, ExpandsOnlyALeadingTilde) {
  EXPECT_EQ(expand_user("~/a"), home_folder() / "a");
  EXPECT_EQ(expand_user("~a"), "~a");
  EXPECT_EQ(expand_user("a/~"), "a/~");
}

TEST(Pages, NamesWhatDidNotFit) {
  EXPECT_THAT(refusal(ErrorKind::kOutOfMemory, [] { const Pages pages(SIZE_MAX / 2, "the moon"); }),
              HasSubstr("the moon"));
}

}  // namespace
}  // namespace triga::test
