#include "formats/qairt/graph_entry.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "formats/limits.h"

namespace triga::qairt {
namespace {

constexpr Interval kScaleRange{1e-30, 1e30};

// The values that it stores, for an element that can be quantised.
std::optional<Interval> stored_range(Element element) {
  switch (element) {
    case Element::kUint8: return Interval{0, UINT8_MAX};
    case Element::kInt8: return Interval{INT8_MIN, INT8_MAX};
    case Element::kUint16: return Interval{0, UINT16_MAX};
    case Element::kInt16: return Interval{INT16_MIN, INT16_MAX};
    default: return std::nullopt;
  }
}

void check_graph_name(std::string_view where, std::string_view name) {
  if (name.empty() || name.size() > kMaxGraphNameBytes ||
      std::ranges::any_of(name, [](unsigned char byte) { return byte < ' '; })) {
    fail(ErrorKind::kInvalidFile, "{}: {} is no name of 1 to {} bytes of text", where, quote(name),
         kMaxGraphNameBytes);
  }
}

TensorSpec read_tensor_spec(std::string_view where, const JsonSection& section, std::string_view key) {
  TensorSpec tensor{.name = std::string(key)};
  std::ranges::replace_if(tensor.name, [](char c) { return c == '/' || c == '.'; }, '_');

  const std::string_view dtype = section.string("dtype").value_or("");
  const std::optional<Element> element = parse_element(dtype);
  if (!element) {
    fail(ErrorKind::kUnsupported, "{}: {} has the dtype {}, which Triga does not support", where, quote(key),
         quote(dtype));
  }
  tensor.encoding.element = *element;
  // Some exports leave them on tensors that were compiled as floats.
  if (constexpr std::string_view kKey = "quantization_parameters";
      section.has(kKey) && stored_range(*element))
    tensor.encoding.quantization =
        read_scale_and_zero_point(section.section(kKey), "zero_point", 1, *element);

  const std::vector<int64_t> shape = section.integers("shape");
  checked_size(section.file(), "the length of " + section.path_of("shape"), std::ssize(shape),
               kMaxTensorRank);
  for (const int64_t size : shape) {
    tensor.shape.push_back(
        checked_size(section.file(), "a size in " + section.path_of("shape"), size, kMaxGraphTensorBytes));
  }
  check_tensor_size(where, tensor);
  return tensor;
}

}  // namespace

GraphEntry read_graph_entry(const JsonSection& model_files, std::string_view key) {
  check_graph_name(model_files.file(), key);
  GraphEntry entry{fmt::format("{}, in {}", model_files.file(), quote(key)), {.name = std::string(key)}};
  std::set<std::string> names;
  const auto read = [&](std::string_view side, std::vector<TensorSpec>& tensors) {
    const JsonSection all = model_files.section(key).section(side);
    const std::vector<std::string_view> keys = all.keys();
    checked_size(entry.where, fmt::format("the number of {}", side), std::ssize(keys), kMaxGraphTensors);
    for (const std::string_view name : keys) {
      check_graph_name(entry.where, name);
      tensors.push_back(read_tensor_spec(entry.where, all.section(name), name));
      if (!names.insert(tensors.back().name).second)
        fail(ErrorKind::kInvalidFile, "{}: two tensors are named {}", entry.where,
             quote(tensors.back().name));
    }
  };
  read("inputs", entry.graph.inputs);
  read("outputs", entry.graph.outputs);
  return entry;
}

Quantization read_scale_and_zero_point(const JsonSection& section, std::string_view zero_key, int sign,
                                       Element element) {
  const std::optional<double> scale = section.number("scale", kScaleRange);
  const std::optional<int64_t> stated = section.integer(zero_key);
  if (!scale || !stated) {
    fail(ErrorKind::kInvalidFile, "{}: {} is missing", section.file(),
         section.path_of(scale ? zero_key : "scale"));
  }
  // QNN's offset is the negative of a zero point, and AI Hub passes on what its compiler reports. Zero is
  // always a value that can be stored, so an unsigned type leaves no doubt.
  const Interval range = *stored_range(element);
  const int64_t zero_point = range.low == 0 ? std::abs(*stated) : sign * *stated;
  if (!range.contains(static_cast<double>(zero_point))) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, which is out of the range of {}", section.file(),
         section.path_of(zero_key), *stated, name(element));
  }
  return {static_cast<float>(*scale), static_cast<int32_t>(zero_point)};
}

std::optional<size_t> number_between(std::string_view name, std::string_view before, std::string_view after) {
  if (!name.starts_with(before)) return std::nullopt;
  name.remove_prefix(before.size());
  if (!name.ends_with(after)) return std::nullopt;
  name.remove_suffix(after.size());
  return parse_unsigned(name);
}

const TensorSpec* find_role(const std::vector<TensorSpec>& tensors, Role role, std::optional<size_t> layer) {
  const auto found = std::ranges::find_if(tensors, [&](const TensorSpec& tensor) {
    return tensor.role == role && tensor.layer == layer.value_or(tensor.layer);
  });
  return found == tensors.end() ? nullptr : &*found;
}

void check_tensor_size(std::string_view where, const TensorSpec& tensor) {
  size_t bytes = tensor.encoding.bytes();
  for (const size_t size : tensor.shape) {
    if (size > kMaxGraphTensorBytes / bytes) {
      fail(ErrorKind::kLimitExceeded, "{}: {} has the shape {}, more than the limit of {} bytes", where,
           quote(tensor.name), describe(tensor.shape), kMaxGraphTensorBytes);
    }
    bytes *= size;
  }
}

void expect_shape(std::string_view where, const TensorSpec& tensor, const Shape& shape) {
  const auto after_ones = [](const Shape& sizes) {
    return Shape(std::ranges::find_if(sizes, [](size_t size) { return size != 1; }), sizes.end());
  };
  if (after_ones(tensor.shape) != after_ones(shape)) {
    fail(ErrorKind::kInvalidFile, "{}: {} has the shape {}, but the rest of the bundle calls for {}", where,
         quote(tensor.name), describe(tensor.shape), describe(shape));
  }
}

void expect_real_values(std::string_view where, const TensorSpec& tensor) {
  const Element element = tensor.encoding.element;
  if (element == Element::kInt32 || (element == Element::kBool && tensor.role != Role::kMediaMask)) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, but must hold real numbers", where, quote(tensor.name),
         name(element));
  }
  if (!tensor.encoding.has_real_values()) {
    fail(ErrorKind::kInvalidFile,
         "{}: {} is {} and has no quantization_parameters, so what its numbers mean is unknown", where,
         quote(tensor.name), name(element));
  }
}

void refuse_unknown_tensor(std::string_view where, const TensorSpec& tensor, bool is_output) {
  fail(ErrorKind::kUnsupported, "{}: Triga does not know what the {} {}, of shape {}, is for", where,
       is_output ? "output" : "input", quote(tensor.name), describe(tensor.shape));
}

}  // namespace triga::qairt
