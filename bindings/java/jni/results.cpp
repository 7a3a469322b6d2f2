#include "results.h"

#include <vector>

namespace triga::jni {
namespace {

template <class T>
Value array_of(Jvm jvm, const char* element_class, const T* values, size_t count) {
  return jvm.array(element_class, count, [&](size_t i) { return to_java(jvm, values[i]); });
}

template <class T>
Value array_of(Jvm jvm, const char* element_class, const T* const* values, size_t count) {
  return jvm.array(element_class, count, [&](size_t i) { return to_java(jvm, *values[i]); });
}

Value error_of(Jvm jvm, const triga_output& output) {
  if (output.error == TRIGA_OK) return {nullptr, "Ltriga/TrigaException;"};
  return jvm.make("triga/TrigaException", jint{output.error}, jvm.string(output.error_message));
}

}  // namespace

Value to_java(Jvm jvm, const triga_string& text) { return jvm.string(text); }

Value to_java(Jvm jvm, const triga_tokens& tokens) { return jvm.array(std::span(tokens.ids, tokens.count)); }

Value to_java(Jvm jvm, const triga_stored_model& model) {
  return jvm.make("triga/StoredModel", jvm.string(model.name), jvm.string(model.state),
                  jvm.string(model.problem), jvm.string(model.path), static_cast<jlong>(model.size_bytes),
                  jvm.string(model.source), jvm.string(model.commit), jvm.string(model.pulled_at),
                  jvm.string(model.runtime));
}

Value to_java(Jvm jvm, const triga_stored_models& list) {
  return array_of(jvm, "triga/StoredModel", list.models, list.model_count);
}

Value to_java(Jvm jvm, const triga_device& device) {
  return jvm.make("triga/Device", jvm.string(device.id), jvm.string(device.kind),
                  jvm.string(device.description), jvm.string(device.driver), jvm.string(device.power_mode),
                  device.software);
}

Value to_java(Jvm jvm, const triga_devices& list) {
  return jvm.make("triga/DeviceList", array_of(jvm, "triga/Device", list.devices, list.device_count),
                  array_of(jvm, "java/lang/String", list.problems, list.problem_count));
}

Value to_java(Jvm jvm, const triga_model_info& info) {
  return jvm.make("triga/ModelInfo", jvm.string(info.path), jvm.string(info.weights),
                  jvm.to_int(info.vocab_size), jvm.to_int(info.embedding_size),
                  jvm.to_int(info.max_model_len), jvm.to_int(info.max_num_seqs),
                  array_of(jvm, "triga/Device", info.devices, info.device_count));
}

Value to_java(Jvm jvm, const triga_tool_call& call) {
  return jvm.make("triga/ToolCall", jvm.string(call.id), jvm.string(call.name), jvm.string(call.arguments),
                  jvm.to_int(call.index));
}

Value to_java(Jvm jvm, const triga_logprob& logprob) {
  return jvm.make("triga/Logprob", jint{logprob.token_id}, logprob.logprob);
}

Value to_java(Jvm jvm, const triga_segment& segment) {
  return jvm.make("triga/Segment", segment.start, segment.end, jvm.string(segment.text));
}

Value to_java(Jvm jvm, const triga_profile& profile) {
  return jvm.make("triga/Profile", profile.ttft, profile.media_time, profile.prompt_time,
                  jvm.to_int(profile.prompt_tokens), jvm.to_int(profile.cached_tokens), profile.prefill_speed,
                  profile.decode_time, jvm.to_int(profile.generated_tokens), profile.decoding_speed,
                  profile.audio_duration);
}

Value to_java(Jvm jvm, const triga_output& output) {
  std::vector<triga_string> devices;
  std::vector<double> shares;
  for (const triga_device_share& device : std::span(output.ran_on, output.ran_on_count)) {
    devices.push_back(device.id);
    shares.push_back(device.share);
  }
  return jvm.make(
      "triga/Output", jvm.to_int(output.prompt_index), jvm.string(output.text), jvm.string(output.reasoning),
      array_of(jvm, "triga/ToolCall", output.tool_calls, output.tool_call_count),
      jvm.array(std::span(output.token_ids, output.token_count)),
      array_of(jvm, "triga/Logprob", output.logprobs, output.token_count * output.logprobs_per_token),
      jvm.to_int(output.logprobs_per_token), jvm.string(output.finish_reason), error_of(jvm, output),
      to_java(jvm, *output.profile), array_of(jvm, "java/lang/String", devices.data(), devices.size()),
      jvm.array(shares), jvm.array(std::span(output.prompt_token_ids, output.prompt_token_count)),
      array_of(jvm, "triga/Segment", output.segments, output.segment_count), jvm.string(output.language));
}

Value to_java(Jvm jvm, const triga_outputs& list) {
  return array_of(jvm, "triga/Output", list.outputs, list.output_count);
}

Value to_java(Jvm jvm, const triga_embeddings& embeddings) {
  return jvm.array("[F", embeddings.count, [&](size_t row) {
    return jvm.array(std::span(embeddings.values + row * embeddings.size, embeddings.size));
  });
}

Value to_java(Jvm jvm, const triga_fault& fault) {
  return jvm.make("triga/Fault", jvm.string(fault.device), jvm.string(fault.op), jvm.string(fault.node),
                  jvm.string(fault.kind), jvm.string(fault.detail), fault.error, fault.tolerance);
}

Value to_java(Jvm jvm, const triga_verdict& verdict) {
  return jvm.make("triga/Verdict", verdict.ok,
                  array_of(jvm, "triga/Fault", verdict.faults, verdict.fault_count),
                  jvm.string(verdict.json));
}

}  // namespace triga::jni
