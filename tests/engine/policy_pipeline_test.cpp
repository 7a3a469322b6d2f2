#include "engine/policy/policy_pipeline.h"

#include <array>
#include <atomic>
#include <semaphore>
#include <set>
#include <stdexcept>
#include <thread>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace triga::test {
namespace {

constexpr JobSizes kBareJob{.actions = 1};

// Two lanes, each of which finishes a job only when it is told to.
class HeldPipeline : public testing::Test {
 protected:
  ~HeldPipeline() override {
    for (auto& lane : may_finish_) lane.release(100);
  }

  uint64_t submit() { return pipeline_.submit(jobs_.take()); }
  // Gives the job's number.
  uint64_t await_start(size_t lane) {
    started_[lane].acquire();
    return running_[lane];
  }
  void finish(size_t lane) { may_finish_[lane].release(); }

  using Signal = std::counting_semaphore<>;
  std::array<Signal, 2> started_{Signal(0), Signal(0)};
  std::array<Signal, 2> may_finish_{Signal(0), Signal(0)};
  std::array<std::atomic<uint64_t>, 2> running_{};
  std::atomic<uint64_t> failing_ = 0;
  JobPool jobs_{kBareJob};
  PolicyPipeline pipeline_{2, 1, [this](size_t lane, PolicyJob& job) {
                             running_[lane] = job.number;
                             started_[lane].release();
                             may_finish_[lane].acquire();
                             if (job.number == failing_) throw std::runtime_error("the device is lost");
                           }};
};

TEST_F(HeldPipeline, TheFirstLaneStartsTheNextWhileTheSecondFinishesThis) {
  submit();
  ASSERT_EQ(await_start(0), 1);
  submit();
  finish(0);
  EXPECT_EQ(await_start(1), 1);
  EXPECT_EQ(await_start(0), 2);
  EXPECT_FALSE(pipeline_.next(0.0));
  EXPECT_TRUE(pipeline_.is_busy());
}

TEST_F(HeldPipeline, AFullQueueDropsItsOldestAndTheNextChunkSaysSo) {
  submit();
  ASSERT_EQ(await_start(0), 1);
  for (int i = 0; i < 3; ++i) submit();
  finish(0);
  EXPECT_EQ(await_start(0), 4);
  finish(1);
  EXPECT_EQ(pipeline_.next({}).value().dropped, 0);
  finish(0);
  finish(1);
  const auto last = pipeline_.next({}).value();
  EXPECT_EQ(last.job->number, 4);
  EXPECT_EQ(last.dropped, 2);
  EXPECT_FALSE(pipeline_.is_busy());
  EXPECT_FALSE(pipeline_.next({}));
}

TEST_F(HeldPipeline, AFailureSkipsTheLaterLanesAndEndsOnlyItsOwnJob) {
  failing_ = submit();
  finish(0);
  EXPECT_TRUE(pipeline_.next({}).value().job->failure);
  submit();
  finish(0);
  EXPECT_EQ(await_start(1), 2);
  finish(1);
  EXPECT_FALSE(pipeline_.next({}).value().job->failure);
}

TEST_F(HeldPipeline, AResetForgetsEvenTheJobThatIsRunning) {
  submit();
  ASSERT_EQ(await_start(0), 1);
  submit();
  std::thread waiting([&] { EXPECT_FALSE(pipeline_.next({})); });
  pipeline_.reset();
  waiting.join();

  submit();
  finish(0);
  finish(0);
  EXPECT_EQ(await_start(1), 3);
  finish(1);
  const auto chunk = pipeline_.next({}).value();
  EXPECT_EQ(chunk.job->number, 3);
  EXPECT_EQ(chunk.dropped, 0);
}

RC_GTEST_PROP(PolicyPipeline, EachJobComesOutInOrderOrIsCountedAsDropped, ()) {
  const auto lanes = *rc::gen::inRange<size_t>(1, 4);
  const auto queue_size = *rc::gen::inRange<size_t>(1, 5);
  enum Call { kSubmit, kPoll, kWait, kReset };
  const auto calls = *rc::gen::container<std::vector<int>>(
      rc::gen::weightedElement<int>({{10, kSubmit}, {3, kPoll}, {2, kWait}, {1, kReset}}));

  JobPool jobs(kBareJob);
  PolicyPipeline pipeline(lanes, queue_size, [](size_t lane, PolicyJob& job) {
    job.actions[0] = 10 * job.actions[0] + static_cast<float>(lane + 1);
  });
  uint64_t submitted = 0;
  uint64_t accounted = 0;
  bool was_ever_full = false;
  const auto take = [&](std::optional<double> timeout) {
    const auto finished = pipeline.next(timeout);
    if (!finished) return false;
    accounted += finished->dropped + 1;
    RC_ASSERT(finished->job->number == accounted);
    RC_ASSERT(was_ever_full || finished->dropped == 0U);
    RC_ASSERT(finished->job->actions[0] == (std::array{1.0F, 12.0F, 123.0F}[lanes - 1]));
    return true;
  };

  std::set<const PolicyJob*> used;
  for (const int call : calls) {
    if (call == kSubmit) {
      JobPool::Lease job = jobs.take();
      job->actions[0] = 0;
      used.insert(job.get());
      was_ever_full |= submitted - accounted >= queue_size;
      RC_ASSERT(pipeline.submit(std::move(job)) == ++submitted);
    } else if (call == kReset) {
      pipeline.reset();
      accounted = submitted;
    } else {
      take(call == kPoll ? std::optional(0.0) : std::nullopt);
    }
    RC_ASSERT(pipeline.is_busy() == (accounted != submitted));
  }
  while (take({})) {
  }
  RC_ASSERT(accounted == submitted);
  RC_ASSERT(used.size() <= PolicyPipeline::capacity(lanes, queue_size) + 1);
}

}  // namespace
}  // namespace triga::test
