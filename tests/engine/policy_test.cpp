// The public Policy. tests/models compares its actions with LeRobot's.
#include "triga/policy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <numeric>
#include <utility>

#include <gtest/gtest.h>

#include "base/scope_exit.h"
#include "engine/policy/observation_rules.h"
#include "engine/policy/policy_model.h"
#include "engine/tiny_model.h"
#include "engine/tiny_policy.h"
#include "support/refusal.h"
#include "triga/log.h"

namespace triga::test {
namespace {

using testing::ElementsAre;
using testing::Key;

template <class Action>
std::string warnings_of(Action action) {
  std::string text;
  set_log_sink([&](LogLevel, std::string_view message) { text += message; }, LogLevel::kWarning);
  const ScopeExit quiet([] { set_log_sink({}, LogLevel::kOff); });
  action();
  return text;
}

TEST(Policy, ActionsDependOnTheObservationAloneNotOnThoseBeforeOrOnTheThreads) {
  for (const std::string family : {"smolvla", "pi0"}) {
    const TinyPolicy files(family);
    PolicyOptions options = files.options();
    Policy used(options);
    options.parallel_config.threads = 1;
    Policy fresh(options);

    Scene longer(used.info(), 1);
    longer.task = "put the cube in the box and open the top drawer";
    const Scene scene(used.info(), 2);
    const ActionChunk before = used.predict(longer.observation());
    const ActionChunk after = used.predict(scene.observation());
    EXPECT_GT(before.profile.prefix_tokens, after.profile.prefix_tokens);
    EXPECT_NE(before.actions, after.actions);
    EXPECT_EQ(after.actions, fresh.predict(scene.observation()).actions);
    EXPECT_EQ(after.actions.size(), used.info().chunk_size * used.info().action_size);
    EXPECT_EQ(after.ran_on, (RanOn{{"CPU", 1}}));
  }
}

TEST(Policy, NoiseComesFromASeedOrIsHandedInOrIsNew) {
  Policy policy(TinyPolicy().options());
  const Scene scene(policy.info(), 7);
  Observation observation = scene.observation();
  const std::vector<float> seeded = policy.predict(observation).actions;

  observation.seed.reset();
  EXPECT_NE(policy.predict(observation).actions, policy.predict(observation).actions);
  std::vector<float> noise(policy.info().chunk_size * policy.info().noise_size);
  fill_noise(7, noise);
  observation.noise = noise;
  EXPECT_EQ(policy.predict(observation).actions, seeded);
}

TEST(Policy, NoiseIsStandardNormal) {
  std::vector<float> noise(100000);
  fill_noise(1, noise);
  const auto moment = [&](int power) {
    const auto add = [&](double sum, float value) { return sum + std::pow(value, power); };
    return std::accumulate(noise.begin(), noise.end(), 0.0, add) / static_cast<double>(noise.size());
  };
  EXPECT_NEAR(moment(1), 0, 0.015);
  EXPECT_NEAR(moment(2), 1, 0.02);
  EXPECT_NEAR(moment(4), 3, 0.15);
}

TEST(Policy, ViewsMayComeInAnyOrderUnderEitherName) {
  Policy policy(TinyPolicy().options());
  Scene scene(policy.info(), 1);
  const std::vector<float> expected = policy.predict(scene.observation()).actions;
  scene.views[0].camera = "observation.images.wrist";
  std::ranges::reverse(scene.views);
  EXPECT_EQ(policy.predict(scene.observation()).actions, expected);
}

TEST(Policy, ABadObservationNamesItsFaultAndGivesNoAction) {
  Policy policy(TinyPolicy().options());
  const Scene good(policy.info(), 1);
  const std::vector<float> expected = policy.predict(good.observation()).actions;
  const auto cause = [&](auto spoil, ErrorKind kind = ErrorKind::kInvalidArgument) {
    Scene scene(policy.info(), 1);
    Observation observation = scene.observation();
    spoil(scene, observation);
    ActionChunk chunk{.actions = expected};
    std::string message = refusal(kind, [&] { policy.predict(observation, chunk); });
    EXPECT_TRUE(chunk.actions.empty());
    EXPECT_EQ(refusal(kind, [&] { policy.submit(observation); }), message);
    return message;
  };

  EXPECT_THAT(cause([](Scene&, Observation& seen) { seen.views = seen.views.last(1); }),
              HasSubstr(R"("wrist", "front", and was given "front". If the robot)"));
  EXPECT_THAT(cause([](Scene& scene, Observation&) { scene.views[0].camera = "top"; }),
              HasSubstr(R"(was given "top", "front")"));
  EXPECT_THAT(cause([](Scene& scene, Observation&) { scene.views[0].camera = "observation.images.front"; }),
              HasSubstr("one view from each"));
  EXPECT_THAT(cause([](Scene& scene, Observation&) { scene.views[1].width = 0; }), HasSubstr("is 0 by 90"));
  EXPECT_THAT(cause([](Scene& scene, Observation&) { ++scene.views[0].height; }),
              HasSubstr("has 20736 values"));
  EXPECT_THAT(cause([](Scene& scene, Observation&) {
                scene.views[0].width *= std::exchange(scene.views[0].height, 1);
              }),
              AllOf(HasSubstr("wrist"), HasSubstr("too oblong")));
  for (const float value : {NAN, 255.0F, -1.0F}) {
    const std::vector<float> floats(good.pixels[0].size(), value);
    EXPECT_THAT(cause([&](Scene& scene, Observation&) { scene.views[0].pixels = std::span(floats); }),
                AllOf(HasSubstr("wrist"), HasSubstr("from 0 to 1")));
  }

  EXPECT_THAT(cause([](Scene&, Observation& seen) { seen.state = seen.state.first(5); }),
              HasSubstr("the state has 5 values, and the policy takes 6"));
  EXPECT_THAT(cause([](Scene& scene, Observation&) { scene.state[3] = INFINITY; }),
              HasSubstr("the state is not finite: its value 3"));
  EXPECT_THAT(cause([](Scene&, Observation& seen) { seen.task = "\xff"; }), HasSubstr("task is not UTF-8"));
  for (const size_t bytes : {100, 1 << 20}) {
    const std::string task(bytes, '7');
    EXPECT_THAT(cause([&](Scene&, Observation& seen) { seen.task = task; }, ErrorKind::kContextOverflow),
                HasSubstr("the task is too long"));
  }

  const std::vector<float> noise(policy.info().chunk_size * policy.info().noise_size, NAN);
  const auto with_noise = [&](size_t count, std::optional<uint64_t> seed) {
    return cause([&](Scene&, Observation& seen) {
      seen.noise = std::span(noise).first(count);
      seen.seed = seed;
    });
  };
  EXPECT_THAT(with_noise(noise.size(), 1), HasSubstr("both noise and a seed"));
  EXPECT_THAT(with_noise(7, {}), HasSubstr("the noise has 7 values"));
  EXPECT_THAT(with_noise(noise.size(), {}), HasSubstr("the noise is not finite"));

  EXPECT_FALSE(policy.is_busy());
  EXPECT_EQ(policy.predict(good.observation()).actions, expected);
}

TEST(Policy, AResultThatIsNotFiniteGivesNoActionAndSpoilsNoLaterOne) {
  Policy policy(TinyPolicy().options());
  const Scene scene(policy.info(), 1);
  ActionChunk chunk = policy.predict(scene.observation());
  const std::vector<float> expected = chunk.actions;

  const std::vector<float> huge(policy.info().chunk_size * policy.info().noise_size, 3e38F);
  policy.submit({.views = scene.views, .state = scene.state, .task = scene.task, .noise = huge});
  EXPECT_THAT(refusal(ErrorKind::kNumeric, [&] { policy.next(chunk); }), HasSubstr("not finite"));
  EXPECT_TRUE(chunk.actions.empty());

  policy.submit(scene.observation());
  ASSERT_TRUE(policy.next(chunk));
  EXPECT_EQ(chunk.actions, expected);
}

TEST(Policy, TheRobotMayHaveOnlySomeCameras) {
  const TinyPolicy files;
  PolicyOptions options = files.options();
  options.cameras = {"front"};
  Policy policy(options);
  ASSERT_EQ(policy.info().cameras.size(), 1);
  EXPECT_EQ(policy.info().cameras[0].name, "front");
  EXPECT_FALSE(policy.predict(Scene(policy.info(), 1).observation()).actions.empty());

  options.cameras = {"top"};
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { Policy{options}; }),
              HasSubstr(R"(no camera "top": it has "wrist", "front")"));
}

TEST(Policy, BadOptionsAreRefusedBeforeTheFilesAreLookedFor) {
  const auto cause = [](const PolicyOptions& options) {
    return refusal(ErrorKind::kInvalidArgument, [&] { Policy{options}; });
  };
  EXPECT_THAT(cause({.parallel_config = {.stage_devices = {{"text", "cpu"}}}}),
              HasSubstr("the stages are vision, prefix and expert"));
  EXPECT_THAT(cause({.weight_dtype = "q3"}), HasSubstr("weight dtype"));
  EXPECT_THAT(cause({.queue_size = 65}), HasSubstr("at most 64"));
}

TEST(Policy, ALanguageModelIsNone) {
  const TinyModel model;
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { Policy({.model = model.options().model}); }),
              HasSubstr("a robot policy is a folder"));
}

TEST(Policy, FewerThanSixteenBitsGiveAWarning) {
  const TinyPolicy files;
  for (const std::string dtype : {"auto", "f16", "q8_0", "q4_0"}) {
    PolicyOptions options = files.options();
    options.weight_dtype = dtype;
    const std::string said = warnings_of([&] { Policy{options}; });
    EXPECT_EQ(said.find("moves a policy's actions") != std::string::npos, dtype[0] == 'q') << said;
  }
}

TEST(Policy, AStreamAndOverlappingCallsGiveTheActionsOfASerialRun) {
  constexpr unsigned kScenes = 4;
  const TinyPolicy files;
  for (const auto& [stage, lanes] : {std::pair{"", 1}, {"expert", 2}, {"prefix", 3}}) {
    PolicyOptions options = files.options();
    if (*stage != 0) options.parallel_config.stage_devices[stage] = "reference";
    const auto model = std::make_shared<PolicyModel>(resolve_policy(options), checked(options));
    EXPECT_EQ(model->lanes().size(), lanes);
    Policy policy = make_policy(model, kScenes);

    const auto predict = [&](unsigned seed) {
      return policy.predict(Scene(policy.info(), seed).observation());
    };
    std::array<ActionChunk, kScenes> serial;
    std::array<std::future<ActionChunk>, kScenes> overlapping;
    for (unsigned i = 0; i < kScenes; ++i) serial[i] = predict(i);
    for (unsigned i = 0; i < kScenes; ++i) {
      EXPECT_EQ(policy.submit(Scene(policy.info(), i).observation()), i + 1);
      overlapping[i] = std::async(std::launch::async, predict, i);
    }
    ActionChunk chunk;
    for (unsigned i = 0; i < kScenes; ++i) {
      ASSERT_TRUE(policy.next(chunk));
      EXPECT_EQ(chunk.observation, i + 1);
      EXPECT_EQ(chunk.dropped, 0);
      EXPECT_EQ(chunk.actions, serial[i].actions);
      EXPECT_EQ(overlapping[i].get().actions, serial[i].actions);
    }
    EXPECT_FALSE(policy.next(chunk));
    if (lanes != 1) {
      EXPECT_THAT(chunk.ran_on, ElementsAre(Key("CPU"), Key("REFERENCE")));
    }
  }
}

TEST(Policy, AStreamThatFallsBehindDropsStaleObservationsAndSaysSo) {
  const TinyPolicy files;
  const auto model = std::make_shared<PolicyModel>(resolve_policy(files.options()), checked(files.options()));
  Policy policy = make_policy(model);
  {
    const StageTurn held = model->take_turn(PolicyStage::kVision);
    for (unsigned i = 1; i <= 5; ++i) policy.submit(Scene(policy.info(), i).observation());
  }
  ActionChunk chunk;
  size_t accounted = 0;
  EXPECT_THAT(warnings_of([&] {
                while (policy.next(chunk)) accounted += 1 + chunk.dropped;
              }),
              HasSubstr("stale ones are dropped"));
  EXPECT_EQ(accounted, 5);
  EXPECT_EQ(chunk.observation, 5);
  EXPECT_EQ(chunk.actions, policy.predict(Scene(policy.info(), 5).observation()).actions);
}

}  // namespace
}  // namespace triga::test
