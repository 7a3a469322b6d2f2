// Answers about media are compared with the command line's in tests/bindings, which can make such models.
#include <cstring>

#include "capi/fixture.h"

namespace triga::test {
namespace {

class CApiMedia : public CApi {
 protected:
  triga_status run(const triga_prompt& prompt) const {
    return triga_generate(model, &prompt, 1, &params, nullptr, nullptr, nullptr);
  }

  triga_status chat_about(const triga_media* media) const {
    const triga_message message{
        .struct_size = sizeof message, .role = triga_str("user"), .media = media, .media_count = 1};
    const triga_conversation conversation{sizeof conversation, &message, 1};
    return triga_chat(model, &conversation, &params, nullptr, nullptr, nullptr);
  }

  triga_status run_json(const char* request, const triga_media& media) const {
    return run({.struct_size = sizeof(triga_prompt),
                .kind = TRIGA_PROMPT_CHAT_JSON,
                .text = triga_str(request),
                .media = &media,
                .media_count = 1});
  }

  triga_status transcribe(const triga_transcription* transcription) const {
    return run({.struct_size = sizeof(triga_prompt),
                .kind = TRIGA_PROMPT_TRANSCRIPTION,
                .transcription = transcription});
  }

  const TinyModel file;
  const triga_model model = load(file);
  const triga_sampling_params params = greedy(1);
  const triga_media image{sizeof image, TRIGA_MEDIA_IMAGE, {}, "bytes", 5};
  const triga_media audio{sizeof audio, TRIGA_MEDIA_AUDIO, {}, "bytes", 5};
};

// An array as a program that was compiled against the first release lays it out, with nothing after it.
template <class Struct>
class FirstLayout {
 public:
  FirstLayout(std::vector<Struct> items, size_t size) : bytes_(items.size() * size) {
    for (size_t i = 0; i < items.size(); ++i) {
      items[i].struct_size = size;
      std::memcpy(&bytes_[i * size], &items[i], size);
    }
  }

  Struct* get() { return reinterpret_cast<Struct*>(bytes_.data()); }

 private:
  std::vector<std::byte> bytes_;
};

TEST_F(CApiMedia, StructsOfTheFirstReleaseStillWork) {
  const char* source = "{% for m in messages %}{{ m.content }}{% endfor %}";
  FirstLayout<triga_model_options> options({{.device = triga_str("cpu"),
                                             .threads = 1,
                                             .chat_template = triga_str(source),
                                             .skip_device_check = true}},
                                           216);
  triga_model loaded;
  ASSERT_THAT(triga_load_model(triga_str(file.options().model.c_str()), options.get(), &loaded), Succeeds());

  FirstLayout<triga_message> messages({{0, triga_str("user"), triga_str("ab")},
                                       {0, triga_str("assistant"), triga_str("c")},
                                       {0, triga_str("user"), triga_str("d")}},
                                      88);
  const triga_conversation conversation{sizeof conversation, messages.get(), 3};
  FirstLayout<triga_prompt> prompts({{.kind = TRIGA_PROMPT_CHAT, .conversation = &conversation},
                                     {.kind = TRIGA_PROMPT_TEXT_WITHOUT_BOS, .text = triga_str("abcd")}},
                                    56);
  const triga_sampling_params several = greedy(8);
  Result<triga_outputs> result;
  ASSERT_THAT(triga_generate(loaded, prompts.get(), 2, &several, nullptr, nullptr, result.put()), Succeeds());
  EXPECT_EQ(result->outputs[0]->prompt_token_count, result->outputs[1]->prompt_token_count);
  EXPECT_EQ(ids_of(*result->outputs[0]), ids_of(*result->outputs[1]));
}

TEST_F(CApiMedia, AnArrayHasOneSizeThatAReleaseHasHad) {
  triga_prompt prompts[] = {text_prompt("a"), text_prompt("b")};
  prompts[1].struct_size = 56;
  EXPECT_THAT(triga_generate(model, prompts, 2, &params, nullptr, nullptr, nullptr),
              IsRefused("struct_size of prompts is 56"));
  EXPECT_THAT(run({64}), IsRefused("struct_size of prompts is 64"));
}

TEST_F(CApiMedia, BadFilesAreNamed) {
  const auto chat_about_one = [&](triga_media media) { return chat_about(&media); };
  const size_t size = sizeof(triga_media);
  const triga_string absent = triga_str("/absent/cat.png");
  EXPECT_THAT(chat_about(nullptr), IsRefused("media is a null pointer"));
  EXPECT_THAT(chat_about_one({0}), IsRefused("struct_size of media is 0"));
  EXPECT_THAT(chat_about_one({size, 7}), IsRefused("the kind of messages[0].media[0] is 7"));
  EXPECT_THAT(chat_about_one({size, TRIGA_MEDIA_IMAGE, {}, nullptr, 3}), IsRefused("is a null pointer"));
  EXPECT_THAT(chat_about_one({size, TRIGA_MEDIA_IMAGE, {"a\0b", 3}}), IsRefused("has a NUL"));
  EXPECT_THAT(chat_about_one({size, TRIGA_MEDIA_IMAGE, absent, "a", 1}), IsRefused("both a path and data"));
  EXPECT_THAT(chat_about_one({size, TRIGA_MEDIA_IMAGE, absent}), FailsWith(TRIGA_ERROR_NOT_FOUND, "cat.png"));
}

TEST_F(CApiMedia, ARequestsPartsAndFilesMustAgree) {
  const char* one = R"({"messages": [{"role": "user", "content": [7, {"type": "image"}]}]})";
  const char* two = R"({"messages": [{"content": [{"type": "image"}]}, {"content": [{"type": "audio"}]}]})";
  EXPECT_THAT(run_json(one, audio), IsRefused("messages[0].content[1] has the type \"image\""));
  EXPECT_THAT(run_json(two, image), IsRefused("has 2 parts"));
  for (const char* none : {"[]", "{}", R"({"messages": 1})", R"({"messages": [1, {"content": "a"}]})"})
    EXPECT_THAT(run_json(none, image), IsRefused("has 0 parts"));
}

TEST_F(CApiMedia, MediaAreNeverIgnored) {
  const triga_transcription speech{sizeof speech, &audio};
  const triga_transcription picture{sizeof picture, &image};
  const triga_transcription nothing{sizeof nothing};
  EXPECT_THAT(chat_about(&image), FailsWith(TRIGA_ERROR_UNSUPPORTED, "messages[0].media[0]"));
  EXPECT_EQ(transcribe(&speech), TRIGA_ERROR_UNSUPPORTED);
  EXPECT_THAT(transcribe(&picture), IsRefused("was given an image"));
  EXPECT_THAT(transcribe(&nothing), IsRefused("the audio is a null pointer"));
  EXPECT_THAT(transcribe(nullptr), IsRefused("transcription is a null pointer"));
  const size_t size = sizeof(triga_prompt);
  EXPECT_THAT(run({.struct_size = size, .media = &image, .media_count = 1}), IsRefused("has media, which"));
  EXPECT_THAT(run({.struct_size = size, .transcription = &speech}), IsRefused("has transcription, which"));
}

TEST_F(CApiMedia, OptionsOfTheSecondReleaseStillWork) {
  const triga_stage_device stage{triga_str("text"), triga_str("reference")};
  FirstLayout<triga_model_options> options({{.stage_devices = &stage, .stage_device_count = 1}}, 248);
  triga_model loaded;
  ASSERT_THAT(triga_load_model(triga_str(file.options().model.c_str()), options.get(), &loaded), Succeeds());
  Result<triga_model_info> info;
  ASSERT_THAT(triga_get_model_info(loaded, info.put()), Succeeds());
  EXPECT_EQ(str(info->devices[0]->kind), "reference");
}

TEST_F(CApiMedia, AStageHasOneDevice) {
  const triga_stage_device stages[] = {{triga_str("text"), triga_str("reference")},
                                       {triga_str("text"), triga_str("cpu")}};
  triga_model_options options{
      .struct_size = sizeof options, .stage_devices = stages, .stage_device_count = 2};
  const std::string path = file.options().model;
  triga_model loaded;
  EXPECT_THAT(triga_load_model(triga_str(path.c_str()), &options, &loaded), IsRefused("\"text\" twice"));
  options.stage_device_count = 1;
  ASSERT_THAT(triga_load_model(triga_str(path.c_str()), &options, &loaded), Succeeds());
  Result<triga_model_info> info;
  ASSERT_THAT(triga_get_model_info(loaded, info.put()), Succeeds());
  EXPECT_EQ(str(info->devices[0]->kind), "reference");
}

}  // namespace
}  // namespace triga::test
