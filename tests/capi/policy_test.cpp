#include <array>
#include <atomic>
#include <limits>
#include <thread>

#include "capi/fixture.h"
#include "engine/tiny_policy.h"
#include "support/new_count.h"

namespace triga::test {
namespace {

class CApiPolicy : public CApi {
 protected:
  CApiPolicy() {
    for (const CameraView& view : scene.views) {
      const auto bytes = std::get<std::span<const uint8_t>>(view.pixels);
      views.push_back({.struct_size = sizeof(triga_camera_view),
                       // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it
                       .camera = {view.camera.data(), view.camera.size()},
                       .width = view.width,
                       .height = view.height,
                       .bytes = bytes.data(),
                       .value_count = bytes.size()});
    }
    seen = {sizeof seen,        views.data(),       views.size(),
            scene.state.data(), scene.state.size(), triga_str(scene.task.c_str()),
            &scene.noise_seed};
    EXPECT_THAT(load_policy({sizeof(triga_model_options), triga_str("cpu"), 1}), Succeeds());
  }

  triga_status load_policy(const triga_model_options& options) {
    return triga_load_policy(triga_str(files.options().model.c_str()), &options, &policy);
  }
  triga_status predict() { return triga_predict(policy, &seen, chunk.put()); }
  triga_status take_next(int32_t timeout_ms) {
    return triga_next_chunk(policy, timeout_ms, chunk.put(), &idle);
  }

  static std::vector<float> actions_of(const Result<triga_action_chunk>& given) {
    return {given->actions, given->actions + given->chunk_size * given->action_size};
  }

  const TinyPolicy files;
  Policy in_cpp{files.options()};
  Scene scene{in_cpp.info(), 1};
  std::vector<triga_camera_view> views;
  triga_observation seen{};
  triga_policy policy{};
  Result<triga_action_chunk> chunk;
  bool idle = false;
};

TEST_F(CApiPolicy, ItHasTheInfoAndTheActionsOfTheCppApi) {
  Result<triga_policy_info> info;
  ASSERT_THAT(triga_get_policy_info(policy, info.put()), Succeeds());
  EXPECT_EQ(str(info->family), "smolvla");
  EXPECT_EQ(str(info->path), files.options().model);
  EXPECT_THAT(str(info->weights), testing::HasSubstr("bf16"));
  EXPECT_THAT((std::array{info->camera_count, info->state_size, info->action_size, info->chunk_size,
                          info->action_steps, info->noise_size, info->max_task_tokens, info->device_count}),
              testing::ElementsAre(2, 6, 7, 10, 4, 32, 48, 1));
  EXPECT_EQ(str(info->cameras[1]->name), "front");
  EXPECT_EQ(std::pair(info->cameras[1]->width, info->cameras[1]->height), std::pair(size_t{160}, size_t{90}));

  const ActionChunk wanted = in_cpp.predict(scene.observation());
  ASSERT_THAT(predict(), Succeeds());
  EXPECT_EQ(actions_of(chunk), wanted.actions);
  EXPECT_EQ(chunk->profile->prefix_tokens, wanted.profile.prefix_tokens);
  EXPECT_GT(chunk->profile->latency, chunk->profile->expert_time);
  ASSERT_EQ(chunk->ran_on_count, 1);
  EXPECT_STREQ(chunk->ran_on[0].id.data, "CPU");
}

TEST_F(CApiPolicy, APredictionAfterTheFirstAllocatesNothing) {
  ASSERT_THAT(predict(), Succeeds());
  const size_t before = calls_to_new();
  const std::array statuses = {predict(), predict()};
  EXPECT_EQ(calls_to_new() - before, 0);
  EXPECT_THAT(statuses, testing::Each(TRIGA_OK));
}

TEST_F(CApiPolicy, AChunkLastsUntilItIsFreed) {
  std::array<Result<triga_action_chunk>, 18> held;  // more than the policy keeps memory for
  std::vector<std::vector<float>> copies;
  for (Result<triga_action_chunk>& each : held) {
    ++scene.noise_seed;
    ASSERT_THAT(triga_predict(policy, &seen, each.put()), Succeeds());
    copies.push_back(actions_of(each));
  }
  ASSERT_THAT(triga_close_policy(policy), Succeeds());
  EXPECT_NE(copies[0], copies[1]);
  for (size_t i = 0; i < held.size(); ++i) {
    EXPECT_EQ(actions_of(held[i]), copies[i]);
    EXPECT_EQ(str(held[i]->ran_on[0].id), "CPU");
  }
}

TEST_F(CApiPolicy, AFailureGivesItsCauseAndNoAction) {
  ASSERT_THAT(predict(), Succeeds());
  const std::vector<float> before = actions_of(chunk);
  const auto expect_refusal = [&](auto& field, const auto& bad, const char* words) {
    const auto good = std::exchange(field, bad);
    uint64_t number = 7;
    EXPECT_THAT(predict(), IsRefused(words));
    EXPECT_EQ(chunk.get(), nullptr) << words;
    EXPECT_THAT(triga_submit_observation(policy, &seen, &number), IsRefused(words));
    EXPECT_EQ(number, 0) << words;
    field = good;
  };
  expect_refusal(seen.struct_size, 0, "struct_size of observation is 0");
  expect_refusal(seen.views, nullptr, "views is a null pointer");
  expect_refusal(seen.view_count, 1, "\"front\"");
  expect_refusal(seen.state, nullptr, "state is a null pointer");
  expect_refusal(seen.state_size, 5, "5 values");
  expect_refusal(scene.state[0], std::numeric_limits<float>::infinity(), "not finite");
  expect_refusal(seen.task, triga_str("\xff"), "task is not valid UTF-8");
  expect_refusal(seen.noise_count, 320, "noise is a null pointer");
  expect_refusal(views[1].struct_size, 8, "struct_size of views is 8");
  expect_refusal(views[1].bytes, nullptr, "neither");
  expect_refusal(views[1].floats, scene.state.data(), "both");
  expect_refusal(views[1].value_count, 3, "has 3 values");
  expect_refusal(views[1].width, SIZE_MAX, "pixels");
  EXPECT_THAT(triga_predict(policy, nullptr, chunk.put()), IsRefused("observation is a null pointer"));
  ASSERT_THAT(predict(), Succeeds());
  EXPECT_EQ(actions_of(chunk), before);
}

TEST_F(CApiPolicy, AStreamTellsATimeoutFromItsEnd) {
  ASSERT_THAT(predict(), Succeeds());
  const std::vector<float> wanted = actions_of(chunk);
  uint64_t number = 0;
  ASSERT_THAT(triga_submit_observation(policy, &seen, &number), Succeeds());
  do {
    ASSERT_THAT(take_next(1), Succeeds());
    ASSERT_FALSE(idle);
  } while (chunk.get() == nullptr);
  EXPECT_EQ(actions_of(chunk), wanted);
  EXPECT_EQ(chunk->observation, number);

  ASSERT_THAT(triga_submit_observation(policy, &seen, nullptr), Succeeds());
  ASSERT_THAT(take_next(-1), Succeeds());
  EXPECT_EQ(chunk->observation, number + 1);

  ASSERT_THAT(triga_submit_observation(policy, &seen, nullptr), Succeeds());
  ASSERT_THAT(triga_reset_policy(policy), Succeeds());
  for (const int32_t timeout_ms : {-1, 0}) {
    ASSERT_THAT(take_next(timeout_ms), Succeeds());
    EXPECT_EQ(chunk.get(), nullptr);
    EXPECT_TRUE(idle);
  }
}

TEST_F(CApiPolicy, ClosingEndsTheCallsThatUseIt) {
  const auto closed = FailsWith(TRIGA_ERROR_CLOSED, "the policy is closed");
  std::atomic<bool> has_predicted = false;
  const std::jthread waiter([&] { EXPECT_THAT(take_next(INT32_MAX), closed); });
  const std::jthread predictor([&] {
    Result<triga_action_chunk> own;
    triga_status status = TRIGA_OK;
    while (status == TRIGA_OK) {
      status = triga_predict(policy, &seen, own.put());
      has_predicted = true;
      has_predicted.notify_one();
    }
    EXPECT_THAT(status, FailsWith(TRIGA_ERROR_CLOSED, "the policy is closed"));
    EXPECT_EQ(own.get(), nullptr);
  });
  has_predicted.wait(false);
  EXPECT_THAT(triga_close_policy(policy), Succeeds());
  EXPECT_THAT(triga_close_policy(policy), Succeeds());
  EXPECT_THAT(triga_reset_policy(policy), FailsWith(TRIGA_ERROR_CLOSED, "is closed"));
  EXPECT_THAT(triga_reset_policy({}), FailsWith(TRIGA_ERROR_CLOSED, "never opened"));
}

TEST_F(CApiPolicy, EachKindOfModelRefusesTheOthersOptionsAndFiles) {
  const TinyModel language;
  const std::string language_path = language.options().model;
  const std::string policy_path = files.options().model;
  const triga_model_options queued{.struct_size = sizeof queued, .queue_size = 2};
  triga_model model;
  Result<triga_verdict> verdict;
  EXPECT_THAT(load_policy({.struct_size = sizeof queued, .max_num_seqs = 2}),
              IsRefused("max_num_seqs is only for"));
  EXPECT_EQ(policy.id, 0);
  EXPECT_THAT(triga_load_model(triga_str(language_path.c_str()), &queued, &model),
              IsRefused("queue_size is only for"));
  EXPECT_THAT(triga_verify(triga_str(policy_path.c_str()), &queued, true, verdict.put()),
              IsRefused("queue_size"));
  EXPECT_NE(triga_load_model(triga_str(policy_path.c_str()), nullptr, &model), TRIGA_OK);
  EXPECT_THAT(triga_last_error(), testing::HasSubstr("robot policy"));
  EXPECT_NE(triga_load_policy(triga_str(language_path.c_str()), nullptr, &policy), TRIGA_OK);
  EXPECT_THAT(triga_last_error(), testing::HasSubstr(language_path));
}

}  // namespace
}  // namespace triga::test
