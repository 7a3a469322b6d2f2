// The native methods of the class Native. Each converts its arguments, makes one call and converts the
// result.
#include <iterator>
#include <memory>
#include <new>

#include "arguments.h"
#include "callbacks.h"
#include "jvm.h"
#include "results.h"

namespace triga::jni {
namespace {

// Makes a call that returns memory, which it converts and frees. Null stays null.
template <class T, class Call>
jobject fetch(Jvm jvm, Call call) {
  const T* returned = nullptr;
  jvm.require_ok(call(&returned));
  const std::unique_ptr<const T, decltype(&triga_free)> owned(returned, triga_free);
  return owned ? to_java(jvm, *owned).object.release() : nullptr;
}

// Gives `call` the options, with their listener.
template <class Call>
triga_status with_options(Jvm jvm, Arguments& in, jobject options, Call call) {
  const Local listener = in.progress_listener(options);
  ProgressRelay relay(jvm, listener.get());
  triga_model_options converted = in.model_options(options);
  converted.on_progress = ProgressRelay::callback;
  converted.progress_context = &relay;
  return relay.finish(call(&converted));
}

jobject version(Jvm jvm) { return jvm.string(triga_str(triga_version())).object.release(); }

void set_qairt_runtime_path(Jvm jvm, jobject path) {
  Arguments in(jvm);
  jvm.require_ok(triga_set_qairt_runtime_path(in.text(path, "path")));
}

void init(Jvm jvm, jobject settings) {
  Arguments in(jvm);
  const triga_settings converted = in.settings(settings);
  jvm.require_ok(triga_init(&converted));
}

void deinit(Jvm jvm) { jvm.require_ok(triga_deinit()); }

jobject pull(Jvm jvm, jobject name, jobject local_path, jobject listener) {
  Arguments in(jvm);
  ProgressRelay relay(jvm, listener);
  return fetch<triga_stored_model>(jvm, [&](auto** model) {
    return relay.finish(triga_pull(in.text(name, "name"), in.text(local_path, "localPath"),
                                   ProgressRelay::callback, &relay, model));
  });
}

jobject list_models(Jvm jvm) { return fetch<triga_stored_models>(jvm, triga_list_models); }

void remove_model(Jvm jvm, jobject name) {
  Arguments in(jvm);
  jvm.require_ok(triga_remove_model(in.text(name, "name")));
}

jobject list_devices(Jvm jvm) { return fetch<triga_devices>(jvm, triga_list_devices); }

jobject resolve_device(Jvm jvm, jobject name) {
  Arguments in(jvm);
  return fetch<triga_devices>(jvm,
                              [&](auto** list) { return triga_resolve_device(in.text(name, "name"), list); });
}

jobject verify(Jvm jvm, jobject name, jobject options, jboolean is_short) {
  Arguments in(jvm);
  return fetch<triga_verdict>(jvm, [&](auto** verdict) {
    return with_options(jvm, in, options, [&](const triga_model_options* converted) {
      return triga_verify(in.text(name, "name"), converted, is_short, verdict);
    });
  });
}

jlong load_model(Jvm jvm, jobject name, jobject options) {
  Arguments in(jvm);
  triga_model model{};
  jvm.require_ok(with_options(jvm, in, options, [&](const triga_model_options* converted) {
    return triga_load_model(in.text(name, "name"), converted, &model);
  }));
  return static_cast<jlong>(model.id);
}

void close_model(Jvm jvm, jlong handle) {
  jvm.require_ok(triga_close_model({static_cast<uint64_t>(handle)}));
}

jobject model_info(Jvm jvm, jobject model) {
  Arguments in(jvm);
  return fetch<triga_model_info>(jvm,
                                 [&](auto** info) { return triga_get_model_info(in.model(model), info); });
}

jobject tokenize(Jvm jvm, jobject model, jobject prompt) {
  Arguments in(jvm);
  const triga_prompt converted = in.prompt(prompt);
  return fetch<triga_tokens>(jvm,
                             [&](auto** ids) { return triga_tokenize(in.model(model), &converted, ids); });
}

jobject detokenize(Jvm jvm, jobject model, jobject ids, jboolean skip_special_tokens) {
  Arguments in(jvm);
  const auto converted = in.ints(ids, "ids");
  return fetch<triga_string>(jvm, [&](auto** text) {
    return triga_detokenize(in.model(model), converted.data(), converted.size(), skip_special_tokens, text);
  });
}

jobject embed(Jvm jvm, jobject model, jobject prompts, jobject listener) {
  Arguments in(jvm);
  const auto converted = in.prompts(prompts);
  ProgressRelay relay(jvm, listener);
  return fetch<triga_embeddings>(jvm, [&](auto** embeddings) {
    return relay.finish(triga_embed(in.model(model), converted.data(), converted.size(),
                                    ProgressRelay::callback, &relay, embeddings));
  });
}

jlong open_stream(Jvm jvm, jobject model, jobject prompts, jobject params) {
  Arguments in(jvm);
  const auto converted = in.prompts(prompts);
  const triga_sampling_params sampling = in.sampling_params(params);
  triga_stream stream{};
  jvm.require_ok(triga_open_stream(in.model(model), converted.data(), converted.size(), &sampling, &stream));
  return static_cast<jlong>(stream.id);
}

jobject next_step(Jvm jvm, jobject stream, jint timeout_ms, jbooleanArray ended_cell) {
  Arguments in(jvm);
  bool ended = false;
  auto* const step = fetch<triga_output>(
      jvm, [&](auto** output) { return triga_next_step(in.stream(stream), timeout_ms, output, &ended); });
  const jboolean value = ended;
  jvm->SetBooleanArrayRegion(ended_cell, 0, 1, &value);
  return step;
}

void cancel_stream(Jvm jvm, jobject stream) {
  jvm.require_ok(triga_cancel_stream(Arguments(jvm).stream(stream)));
}

jobject stream_outputs(Jvm jvm, jobject stream) {
  Arguments in(jvm);
  return fetch<triga_outputs>(jvm,
                              [&](auto** list) { return triga_get_stream_outputs(in.stream(stream), list); });
}

void close_stream(Jvm jvm, jlong handle) {
  jvm.require_ok(triga_close_stream({static_cast<uint64_t>(handle)}));
}

// What Java calls in place of `Function`, and where C++ exceptions stop.
template <auto Function>
struct Entry;

template <class Result, class... Parameters, Result (*Function)(Jvm, Parameters...)>
struct Entry<Function> {
  static Result JNICALL call(JNIEnv* env, jclass, Parameters... parameters) noexcept {
    try {
      return Function(Jvm(env), parameters...);
    } catch (const std::bad_alloc&) {
      env->ThrowNew(env->FindClass("java/lang/OutOfMemoryError"), "no native memory is left");
      return Result();
    } catch (const Thrown&) {
      return Result();
    }
  }
};

template <auto Function>
JNINativeMethod method(const char* name, const char* signature) {
  return {const_cast<char*>(name), const_cast<char*>(signature),
          reinterpret_cast<void*>(&Entry<Function>::call)};
}

jint register_methods(JNIEnv* env) {
  const JNINativeMethod methods[] = {
      method<version>("version", "()Ljava/lang/String;"),
      method<set_qairt_runtime_path>("setQairtRuntimePath", "(Ljava/lang/String;)V"),
      method<init>("init", "(Ltriga/Settings;)V"),
      method<deinit>("deinit", "()V"),
      method<route_log>("routeLog", "()V"),
      method<pull>("pull",
                   "(Ljava/lang/String;Ljava/lang/String;Ltriga/ProgressListener;)Ltriga/StoredModel;"),
      method<list_models>("listModels", "()[Ltriga/StoredModel;"),
      method<remove_model>("removeModel", "(Ljava/lang/String;)V"),
      method<list_devices>("listDevices", "()Ltriga/DeviceList;"),
      method<resolve_device>("resolveDevice", "(Ljava/lang/String;)Ltriga/DeviceList;"),
      method<verify>("verify", "(Ljava/lang/String;Ltriga/ModelOptions;Z)Ltriga/Verdict;"),
      method<load_model>("loadModel", "(Ljava/lang/String;Ltriga/ModelOptions;)J"),
      method<close_model>("closeModel", "(J)V"),
      method<model_info>("modelInfo", "(Ltriga/Model;)Ltriga/ModelInfo;"),
      method<tokenize>("tokenize", "(Ltriga/Model;Ltriga/Prompt;)[I"),
      method<detokenize>("detokenize", "(Ltriga/Model;[IZ)Ljava/lang/String;"),
      method<embed>("embed", "(Ltriga/Model;[Ltriga/Prompt;Ltriga/ProgressListener;)[[F"),
      method<open_stream>("openStream", "(Ltriga/Model;[Ltriga/Prompt;Ltriga/SamplingParams;)J"),
      method<next_step>("nextStep", "(Ltriga/StepStream;I[Z)Ltriga/Output;"),
      method<cancel_stream>("cancelStream", "(Ltriga/StepStream;)V"),
      method<stream_outputs>("streamOutputs", "(Ltriga/StepStream;)[Ltriga/Output;"),
      method<close_stream>("closeStream", "(J)V"),
  };
  return env->RegisterNatives(Jvm::native_class(), methods, static_cast<jint>(std::size(methods)));
}

}  // namespace
}  // namespace triga::jni

extern "C" JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void*) {
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  try {
    triga::jni::Jvm::remember_native_class(env);
  } catch (const triga::jni::Thrown&) {
    return JNI_ERR;
  }
  return triga::jni::register_methods(env) == JNI_OK ? JNI_VERSION_1_6 : JNI_ERR;
}
