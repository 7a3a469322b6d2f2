// The ONNX model through which ONNX Runtime runs one graph of a context binary: a single EPContext node.
#pragma once

#include <string>
#include <string_view>

#include <onnxruntime_c_api.h>

#include "base/qairt_graph.h"

namespace triga::qairt::ort {

ONNXTensorElementDataType onnx_type(Element element);

// Serialised. `file_name` is that of the binary. A dimension of 0 is written as one of unknown size.
std::string make_wrapper(const GraphSpec& graph, std::string_view file_name);

}  // namespace triga::qairt::ort
