// From what the C API returns to Java's objects.
#pragma once

#include "jvm.h"

namespace triga::jni {

Value to_java(Jvm jvm, const triga_string& text);
Value to_java(Jvm jvm, const triga_tokens& tokens);
Value to_java(Jvm jvm, const triga_stored_model& model);
Value to_java(Jvm jvm, const triga_stored_models& list);
Value to_java(Jvm jvm, const triga_device& device);
Value to_java(Jvm jvm, const triga_devices& list);
Value to_java(Jvm jvm, const triga_model_info& info);
Value to_java(Jvm jvm, const triga_tool_call& call);
Value to_java(Jvm jvm, const triga_logprob& logprob);
Value to_java(Jvm jvm, const triga_segment& segment);
Value to_java(Jvm jvm, const triga_profile& profile);
Value to_java(Jvm jvm, const triga_output& output);
Value to_java(Jvm jvm, const triga_outputs& list);
Value to_java(Jvm jvm, const triga_embeddings& embeddings);
Value to_java(Jvm jvm, const triga_fault& fault);
Value to_java(Jvm jvm, const triga_verdict& verdict);

}  // namespace triga::jni
