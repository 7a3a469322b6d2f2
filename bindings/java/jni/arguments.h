// From Java's objects to the C API's arguments.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "jvm.h"

namespace triga::jni {

// Owns all that its results point to. `name` is what an exception calls the value.
class Arguments {
 public:
  explicit Arguments(Jvm jvm) : jvm_(jvm) {}

  triga_string text(jobject string, const char* name);
  std::span<const int32_t> ints(jobject array, const char* name);

  triga_settings settings(jobject settings);
  triga_model_options model_options(jobject options);  // without the callback
  Local progress_listener(jobject options);
  triga_sampling_params sampling_params(jobject params);
  triga_prompt prompt(jobject prompt);
  std::span<const triga_prompt> prompts(jobject array);

  triga_model model(jobject model);
  triga_stream stream(jobject stream);

 private:
  class Fields;

  template <class T>
  T& keep(T value);
  template <class Convert>
  auto each(jobject array, const char* name, Convert convert);

  triga_conversation conversation(jobject messages, jobject options);
  triga_message message(jobject message);
  triga_media media(jobject media);
  triga_transcription transcription(jobject audio, jobject options);
  triga_tool tool(jobject tool);
  triga_tool_call tool_call(jobject call);
  triga_logit_bias logit_bias(jobject bias);
  triga_stage_device stage_device(jobject entry);

  Jvm jvm_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace triga::jni
