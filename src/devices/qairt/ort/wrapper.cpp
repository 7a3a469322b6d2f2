// The numbers of fields are those of onnx.proto.
#include "devices/qairt/ort/wrapper.h"

namespace triga::qairt::ort {
namespace {

constexpr std::string_view kDomain = "com.microsoft";

// In the wire format of Protocol Buffers.
class Message {
 public:
  Message& add(uint64_t field, uint64_t number) {
    put(field << 3);
    put(number);
    return *this;
  }
  Message& add(uint64_t field, std::string_view text) {
    put(field << 3 | 2);
    put(text.size());
    bytes_ += text;
    return *this;
  }
  Message& add(uint64_t field, const Message& part) { return add(field, part.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  void put(uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
    bytes_ += static_cast<char>(number);
  }

  std::string bytes_;
};

Message integer_attribute(std::string_view name, uint64_t value) {
  return Message().add(1, name).add(3, value).add(20, 2);
}

Message string_attribute(std::string_view name, std::string_view value) {
  return Message().add(1, name).add(4, value).add(20, 3);
}

Message value_info(const TensorSpec& tensor) {
  Message shape;
  for (const size_t size : tensor.shape) shape.add(1, size == 0 ? Message() : Message().add(1, size));
  const Message type = Message().add(1, onnx_type(tensor.encoding.element)).add(2, shape);
  return Message().add(1, tensor.name).add(2, Message().add(1, type));
}

Message context_node(const GraphSpec& graph, std::string_view file_name) {
  Message node;
  for (const TensorSpec& input : graph.inputs) node.add(1, input.name);
  for (const TensorSpec& output : graph.outputs) node.add(2, output.name);
  return node.add(3, graph.name.empty() ? "graph" : graph.name)
      .add(4, "EPContext")
      .add(5, string_attribute("source", "Qnn"))
      .add(5, integer_attribute("main_context", 1))
      .add(5, integer_attribute("embed_mode", 0))
      .add(5, string_attribute("ep_cache_context", file_name))
      .add(7, kDomain);
}

}  // namespace

ONNXTensorElementDataType onnx_type(Element element) {
  switch (element) {
    case Element::kBool: return ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL;
    case Element::kUint8: return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
    case Element::kInt8: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8;
    case Element::kUint16: return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16;
    case Element::kInt16: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16;
    case Element::kInt32: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
    case Element::kFloat16: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
    case Element::kFloat32: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  }
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

std::string make_wrapper(const GraphSpec& graph, std::string_view file_name) {
  constexpr uint64_t kIrVersion = 10;
  constexpr uint64_t kOpset = 21;
  Message body;
  body.add(1, context_node(graph, file_name)).add(2, "wrapper");
  for (const TensorSpec& input : graph.inputs) body.add(11, value_info(input));
  for (const TensorSpec& output : graph.outputs) body.add(12, value_info(output));
  return Message()
      .add(1, kIrVersion)
      .add(7, body)
      .add(8, Message().add(2, kOpset))
      .add(8, Message().add(1, kDomain).add(2, 1))
      .bytes();
}

}  // namespace triga::qairt::ort
