#include "arguments.h"

#include <functional>
#include <string>
#include <type_traits>

namespace triga::jni {

template <class T>
T& Arguments::keep(T value) {
  auto kept = std::make_shared<T>(std::move(value));
  kept_.push_back(kept);
  return *kept;
}

template <class Convert>
auto Arguments::each(jobject array, const char* name, Convert convert) {
  jvm_.require_not_null(array, name);
  auto* const objects = static_cast<jobjectArray>(array);
  std::vector<std::invoke_result_t<Convert, Arguments&, jobject>> values;
  for (jint i = 0, count = jvm_->GetArrayLength(objects); i < count; ++i)
    values.push_back(std::invoke(convert, *this, jvm_.own(jvm_->GetObjectArrayElement(objects, i)).get()));
  return std::span(keep(std::move(values)));
}

// Reads one object's fields by name.
class Arguments::Fields {
 public:
  Fields(Arguments& arguments, jobject object, const char* name)
      : arguments_(arguments), jvm_(arguments.jvm_), object_(object) {
    jvm_.require_not_null(object, name);
  }

  Local object(const char* name, const char* descriptor) const {
    return jvm_.own(jvm_->GetObjectField(object_, field(name, descriptor)));
  }
  triga_string text(const char* name) const {
    return arguments_.text(object(name, "Ljava/lang/String;").get(), name);
  }
  std::span<const int32_t> ints(const char* name) const {
    return arguments_.ints(object(name, "[I").get(), name);
  }
  std::span<const jbyte> bytes(const char* name) const {
    const Local held = object(name, "[B");
    auto* const array = static_cast<jbyteArray>(held.get());
    const jint count = jvm_->GetArrayLength(array);
    auto& values = arguments_.keep(std::vector<jbyte>(count));
    jvm_->GetByteArrayRegion(array, 0, count, values.data());
    return values;
  }
  Local list_as_array(const char* name) const {
    const Local list = object(name, "Ljava/util/List;");
    return jvm_.own(jvm_->CallObjectMethod(list.get(), method(list, "toArray", "()[Ljava/lang/Object;")));
  }

  bool flag(const char* name) const { return jvm_->GetBooleanField(object_, field(name, "Z")); }
  int32_t integer(const char* name) const { return jvm_->GetIntField(object_, field(name, "I")); }
  size_t size(const char* name) const { return to_size(integer(name), name); }
  float real(const char* name) const { return jvm_->GetFloatField(object_, field(name, "F")); }
  uint64_t handle() const { return jvm_->GetLongField(object_, field("handle", "J")); }

  // These read boxed numbers, and return null for null.
  const int32_t* optional_integer(const char* name) const {
    const Local box = object(name, "Ljava/lang/Integer;");
    return box ? unboxed<int32_t>(jvm_->CallIntMethod(box.get(), method(box, "intValue", "()I"))) : nullptr;
  }
  const uint64_t* optional_long(const char* name) const {
    const Local box = object(name, "Ljava/lang/Long;");
    return box ? unboxed<uint64_t>(jvm_->CallLongMethod(box.get(), method(box, "longValue", "()J")))
               : nullptr;
  }
  const float* optional_real(const char* name) const {
    const Local box = object(name, "Ljava/lang/Float;");
    return box ? unboxed<float>(jvm_->CallFloatMethod(box.get(), method(box, "floatValue", "()F"))) : nullptr;
  }
  const size_t* optional_size(const char* name) const {
    const int32_t* const value = optional_integer(name);
    return value ? &arguments_.keep(to_size(*value, name)) : nullptr;
  }

 private:
  jfieldID field(const char* name, const char* descriptor) const {
    const Local type = jvm_.own(jvm_->GetObjectClass(object_));
    return jvm_.checked(jvm_->GetFieldID(static_cast<jclass>(type.get()), name, descriptor));
  }

  jmethodID method(const Local& object, const char* name, const char* signature) const {
    const Local type = jvm_.own(jvm_->GetObjectClass(object.get()));
    return jvm_.checked(jvm_->GetMethodID(static_cast<jclass>(type.get()), name, signature));
  }

  template <class T>
  const T* unboxed(T value) const {
    return &arguments_.keep(jvm_.checked(value));
  }

  size_t to_size(int32_t value, const char* name) const {
    if (value < 0) {
      jvm_.fail(TRIGA_ERROR_INVALID_ARGUMENT,
                std::string(name) + " is " + std::to_string(value) + ", and may not be negative");
    }
    return value;
  }

  Arguments& arguments_;
  Jvm jvm_;
  jobject object_;
};

triga_string Arguments::text(jobject string, const char* name) {
  const std::string& text = keep(jvm_.utf8(string, name));
  return {text.data(), text.size()};
}

std::span<const int32_t> Arguments::ints(jobject array, const char* name) {
  jvm_.require_not_null(array, name);
  auto* const ints = static_cast<jintArray>(array);
  const jint count = jvm_->GetArrayLength(ints);
  auto& values = keep(std::vector<int32_t>(count));
  jvm_->GetIntArrayRegion(ints, 0, count, reinterpret_cast<jint*>(values.data()));
  return values;
}

triga_settings Arguments::settings(jobject settings) {
  const Fields fields(*this, settings, "settings");
  return {.struct_size = sizeof(triga_settings),
          .home = fields.text("home"),
          .plugin_folder = fields.text("pluginFolder"),
          .hub_endpoint = fields.text("hubEndpoint"),
          .hub_token = fields.text("hubToken"),
          .hub_home = fields.text("hubHome"),
          .certificates = fields.text("certificates"),
          .offline = fields.flag("offline")};
}

triga_stage_device Arguments::stage_device(jobject entry) {
  const Fields fields(*this, entry, "a stage's device");
  return {.stage = fields.text("stage"), .device = fields.text("device")};
}

triga_model_options Arguments::model_options(jobject options) {
  const Fields fields(*this, options, "options");
  const auto stages =
      each(fields.list_as_array("stageDevices").get(), "stageDevices", &Arguments::stage_device);
  return {.struct_size = sizeof(triga_model_options),
          .device = fields.text("device"),
          .threads = fields.size("threads"),
          .power_mode = fields.text("powerMode"),
          .op_filter = fields.text("opFilter"),
          .offload_layers = fields.optional_integer("offloadLayers"),
          .min_offload_rows = fields.size("minOffloadRows"),
          .weight_file = fields.text("weightFile"),
          .weight_dtype = fields.text("weightDtype"),
          .kv_dtype = fields.text("kvDtype"),
          .chat_template = fields.text("chatTemplate"),
          .max_model_len = fields.size("maxModelLen"),
          .max_num_seqs = fields.size("maxNumSeqs"),
          .max_num_batched_tokens = fields.size("maxNumBatchedTokens"),
          .block_size_tokens = fields.size("blockSizeTokens"),
          .kv_num_blocks = fields.size("kvNumBlocks"),
          .prefix_cache_blocks = fields.optional_size("prefixCacheBlocks"),
          .batch_invariant = fields.flag("batchInvariant"),
          .skip_device_check = fields.flag("skipDeviceCheck"),
          .mmproj = fields.text("mmproj"),
          .stage_devices = stages.data(),
          .stage_device_count = stages.size()};
}

Local Arguments::progress_listener(jobject options) {
  return Fields(*this, options, "options").object("onProgress", "Ltriga/ProgressListener;");
}

triga_logit_bias Arguments::logit_bias(jobject bias) {
  const Fields fields(*this, bias, "logitBias");
  return {.token_id = fields.integer("tokenId"), .bias = fields.real("bias")};
}

triga_sampling_params Arguments::sampling_params(jobject params) {
  const Fields fields(*this, params, "params");
  const auto stop = each(fields.object("stop", "[Ljava/lang/String;").get(), "stop",
                         [](Arguments& self, jobject string) { return self.text(string, "a stop string"); });
  const auto stop_ids = fields.ints("stopTokenIds");
  const auto biases = each(fields.object("logitBias", "[Ltriga/SamplingParams$Bias;").get(), "logitBias",
                           &Arguments::logit_bias);
  return {.struct_size = sizeof(triga_sampling_params),
          .max_tokens = fields.size("maxTokens"),
          .temperature = fields.optional_real("temperature"),
          .top_k = fields.optional_integer("topK"),
          .top_p = fields.optional_real("topP"),
          .min_p = fields.optional_real("minP"),
          .repetition_penalty = fields.optional_real("repetitionPenalty"),
          .presence_penalty = fields.real("presencePenalty"),
          .frequency_penalty = fields.real("frequencyPenalty"),
          .seed = fields.optional_long("seed"),
          .logprobs = fields.optional_size("logprobs"),
          .json_schema = fields.text("jsonSchema"),
          .stop = stop.data(),
          .stop_count = stop.size(),
          .stop_token_ids = stop_ids.data(),
          .stop_token_count = stop_ids.size(),
          .logit_bias = biases.data(),
          .logit_bias_count = biases.size(),
          .ignore_eos = fields.flag("ignoreEos"),
          .keep_special_tokens = fields.flag("keepSpecialTokens")};
}

triga_tool_call Arguments::tool_call(jobject call) {
  const Fields fields(*this, call, "a tool call");
  return {.struct_size = sizeof(triga_tool_call),
          .id = fields.text("id"),
          .name = fields.text("name"),
          .arguments = fields.text("arguments")};
}

triga_media Arguments::media(jobject media) {
  const Fields fields(*this, media, "an image or a recording");
  const auto data = fields.bytes("data");
  return {.struct_size = sizeof(triga_media),
          .kind = fields.integer("kind"),
          .path = fields.text("path"),
          .data = data.data(),
          .size = data.size()};
}

triga_transcription Arguments::transcription(jobject audio, jobject options) {
  const Fields fields(*this, options, "a transcription's options");
  return {.struct_size = sizeof(triga_transcription),
          .audio = &keep(media(audio)),
          .language = fields.text("language"),
          .prompt = fields.text("prompt"),
          .translate = fields.flag("translate"),
          .timestamps = fields.flag("timestamps")};
}

triga_message Arguments::message(jobject message) {
  const Fields fields(*this, message, "a message");
  const auto calls = each(fields.list_as_array("toolCalls").get(), "toolCalls", &Arguments::tool_call);
  const auto files = each(fields.list_as_array("media").get(), "media", &Arguments::media);
  return {.struct_size = sizeof(triga_message),
          .role = fields.text("role"),
          .content = fields.text("content"),
          .reasoning = fields.text("reasoning"),
          .tool_calls = calls.data(),
          .tool_call_count = calls.size(),
          .tool_call_id = fields.text("toolCallId"),
          .media = files.data(),
          .media_count = files.size()};
}

triga_tool Arguments::tool(jobject tool) {
  const Fields fields(*this, tool, "a tool");
  return {.struct_size = sizeof(triga_tool),
          .name = fields.text("name"),
          .description = fields.text("description"),
          .parameters = fields.text("parameters"),
          .strict = fields.flag("strict")};
}

triga_conversation Arguments::conversation(jobject messages, jobject options) {
  const Fields fields(*this, options, "a chat's options");
  const auto turns = each(messages, "messages", &Arguments::message);
  const auto tools = each(fields.object("tools", "[Ltriga/Tool;").get(), "tools", &Arguments::tool);
  return {.struct_size = sizeof(triga_conversation),
          .messages = turns.data(),
          .message_count = turns.size(),
          .tools = tools.data(),
          .tool_count = tools.size(),
          .tool_choice = fields.text("toolChoice"),
          .chat_template_kwargs = fields.text("chatTemplateKwargs"),
          .single_tool_call = fields.flag("singleToolCall")};
}

triga_prompt Arguments::prompt(jobject prompt) {
  const Fields fields(*this, prompt, "a prompt");
  const auto ids = fields.ints("tokenIds");
  triga_prompt converted{.struct_size = sizeof(triga_prompt),
                         .kind = fields.integer("kind"),
                         .text = fields.text("text"),
                         .token_ids = ids.data(),
                         .token_count = ids.size()};
  if (converted.kind == TRIGA_PROMPT_CHAT) {
    converted.conversation = &keep(conversation(fields.object("messages", "[Ltriga/Message;").get(),
                                                fields.object("options", "Ltriga/ChatOptions;").get()));
  }
  if (converted.kind == TRIGA_PROMPT_TRANSCRIPTION) {
    converted.transcription =
        &keep(transcription(fields.object("audio", "Ltriga/Media;").get(),
                            fields.object("transcription", "Ltriga/TranscriptionOptions;").get()));
  }
  return converted;
}

std::span<const triga_prompt> Arguments::prompts(jobject array) {
  return each(array, "prompts", &Arguments::prompt);
}

triga_model Arguments::model(jobject model) { return {Fields(*this, model, "model").handle()}; }

triga_stream Arguments::stream(jobject stream) { return {Fields(*this, stream, "stream").handle()}; }

}  // namespace triga::jni
