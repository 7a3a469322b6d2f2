#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "capi/fixture.h"

namespace triga::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// A change here breaks programs that were compiled against a release: see kEarlierSizes.
TEST_F(CApi, StructsThatCallersFillKeepTheirSizes) {
  EXPECT_THAT(
      (std::vector{sizeof(triga_settings), sizeof(triga_model_options), sizeof(triga_tool_call),
                   sizeof(triga_message), sizeof(triga_tool), sizeof(triga_conversation),
                   sizeof(triga_prompt), sizeof(triga_sampling_params), sizeof(triga_media),
                   sizeof(triga_transcription), sizeof(triga_camera_view), sizeof(triga_observation)}),
      ElementsAre(112, 304, 64, 104, 64, 80, 80, 152, 48, 56, 72, 80));
}

TEST_F(CApi, ANullPlaceForAResultIsRefused) {
  const TinyModel file;
  const triga_model model = load(file);
  const triga_prompt prompt = text_prompt("a");
  const triga_string cpu = triga_str("cpu");
  const auto refused = IsRefused("is a null pointer");
  EXPECT_THAT(triga_list_models(nullptr), refused);
  EXPECT_THAT(triga_list_devices(nullptr), refused);
  EXPECT_THAT(triga_resolve_device(cpu, nullptr), refused);
  EXPECT_THAT(triga_load_model(cpu, nullptr, nullptr), refused);
  EXPECT_THAT(triga_get_model_info(model, nullptr), refused);
  EXPECT_THAT(triga_tokenize(model, &prompt, nullptr), refused);
  EXPECT_THAT(triga_detokenize(model, nullptr, 0, false, nullptr), refused);
  EXPECT_THAT(triga_chat(model, nullptr, nullptr, nullptr, nullptr, nullptr), refused);
  EXPECT_THAT(triga_embed(model, &prompt, 1, nullptr, nullptr, nullptr), refused);
  EXPECT_THAT(triga_open_stream(model, &prompt, 1, nullptr, nullptr), refused);
  EXPECT_THAT(triga_next_step({}, 0, nullptr, nullptr), refused);
  EXPECT_THAT(triga_get_stream_outputs({}, nullptr), refused);
  EXPECT_THAT(triga_load_policy(cpu, nullptr, nullptr), refused);
  EXPECT_THAT(triga_get_policy_info({}, nullptr), refused);
  EXPECT_THAT(triga_predict({}, nullptr, nullptr), refused);
  EXPECT_THAT(triga_next_chunk({}, 0, nullptr, nullptr), refused);
  EXPECT_THAT(triga_verify(cpu, nullptr, true, nullptr), refused);
}

TEST_F(CApi, EachThreadHasItsOwnErrorAndEachStatusAName) {
  triga_model model{7};
  EXPECT_THAT(triga_load_model({"a\0b", 3}, nullptr, &model), IsRefused("NUL"));
  EXPECT_EQ(model.id, 0);
  std::jthread([] { EXPECT_STREQ(triga_last_error(), ""); }).join();
  EXPECT_STREQ(triga_status_name(TRIGA_ERROR_CALLBACK), "callback");
  EXPECT_STREQ(triga_status_name(-1), "unknown");
}

TEST_F(CApi, TheStoreIsWhereTheSettingsSay) {
  const TinyModel file;
  const std::string path = file.options().model;
  const auto pull = [&](triga_progress_callback on_progress, const triga_stored_model** stored) {
    return triga_pull(triga_str("tiny"), triga_str(path.c_str()), on_progress, nullptr, stored);
  };
  EXPECT_EQ(pull([](void*, const triga_progress*) { return false; }, nullptr), TRIGA_ERROR_CANCELLED);
  EXPECT_EQ(pull([](void*, const triga_progress*) -> bool { throw 1; }, nullptr), TRIGA_ERROR_CALLBACK);
  Result<triga_stored_model> stored;
  ASSERT_THAT(pull(nullptr, stored.put()), Succeeds());
  EXPECT_THAT(str(stored->path), StartsWith(home.path().string()));

  Result<triga_stored_models> listed;
  ASSERT_THAT(triga_list_models(listed.put()), Succeeds());
  ASSERT_EQ(listed->model_count, 1);
  EXPECT_EQ(str(listed->models[0]->state), "ready");
  EXPECT_EQ(str(listed->models[0]->runtime), "triga");
  EXPECT_THAT(triga_remove_model(stored->name), Succeeds());
  EXPECT_EQ(triga_remove_model(stored->name), TRIGA_ERROR_NOT_FOUND);
}

TEST_F(CApi, AnAliasIsResolvedOrItsAlternativesAreListed) {
  Result<triga_devices> devices;
  ASSERT_THAT(triga_resolve_device(triga_str("Reference"), devices.put()), Succeeds());
  ASSERT_EQ(devices->device_count, 1);
  EXPECT_EQ(str(devices->devices[0]->id), "REFERENCE");
  EXPECT_NE(triga_resolve_device(triga_str("abacus"), devices.put()), TRIGA_OK);
  EXPECT_THAT(triga_last_error(), HasSubstr("cpu"));
}

TEST_F(CApi, DeinitClosesWhatIsOpen) {
  const TinyModel file;
  const triga_model model = load(file);
  Result<triga_model_info> info;
  ASSERT_THAT(triga_get_model_info(model, info.put()), Succeeds());
  ASSERT_THAT(triga_deinit(), Succeeds());
  EXPECT_EQ(info->vocab_size, TinyModel::kVocabulary);  // results outlive it
  EXPECT_NE(load(file).id, model.id);
  EXPECT_THAT(triga_get_model_info(model, info.put()), FailsWith(TRIGA_ERROR_CLOSED, "is closed"));
}

TEST_F(CApi, TheLogGetsValidTextAndSurvivesItsCallback) {
  const TinyModel file;
  struct Heard {
    triga_model model;
    std::vector<std::string> messages;
  } heard{load(file)};
  const auto hear = [](void* context, triga_log_level, triga_string message) {
    auto& [model, messages] = *static_cast<Heard*>(context);
    messages.push_back(str(message));
    EXPECT_THAT(triga_deinit(), IsRefused("the log's callback"));
    EXPECT_THAT(triga_close_model(model), Succeeds());
    throw std::runtime_error("mine");
  };
  EXPECT_THAT(triga_set_log(hear, &heard, 9), IsRefused("9"));
  ASSERT_THAT(triga_set_log(hear, &heard, TRIGA_LOG_WARNING), Succeeds());
  log_info("too quiet");
  log_warning("caf{}", "\xe9");
  ASSERT_THAT(triga_set_log(nullptr, nullptr, TRIGA_LOG_DEBUG), Succeeds());
  log_warning("too late");
  EXPECT_THAT(heard.messages, ElementsAre("caf\xef\xbf\xbd"));
}

TEST_F(CApi, AForkedChildIsToldThatAModelIsItsParents) {
  const TinyModel file;
  const triga_model model = load(file);
  const triga_prompt prompt = text_prompt("a");
  const pid_t child = fork();
  if (child == 0) {
    const triga_status status = triga_generate(model, &prompt, 1, nullptr, nullptr, nullptr, nullptr);
    _exit(status + triga_deinit());
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), TRIGA_ERROR_CLOSED);
}

TEST_F(CApi, AThousandCyclesLeaveNothingOpen) {
  const TinyModel file;
  const triga_prompt prompt = text_prompt("a");
  const triga_sampling_params params = greedy(2);
  const auto count = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  const auto descriptors = count("/proc/self/fd");
  for (int cycle = 0; cycle < 1000; ++cycle) {  // LeakSanitizer answers for the heap
    const triga_model model = load(file);
    Result<triga_outputs> outputs;
    ASSERT_THAT(triga_generate(model, &prompt, 1, &params, nullptr, nullptr, outputs.put()), Succeeds());
    ASSERT_THAT(triga_close_model(model), Succeeds());
  }
  EXPECT_EQ(count("/proc/self/fd"), descriptors);
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  EXPECT_THAT(maps.str(), testing::Not(HasSubstr(file.options().model)));
}

}  // namespace
}  // namespace triga::test
