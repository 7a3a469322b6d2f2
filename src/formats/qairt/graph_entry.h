// An entry of model_files in a bundle's metadata: the tensors of one graph.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/qairt_graph.h"
#include "base/tensor.h"
#include "formats/json_section.h"

namespace triga::qairt {

struct GraphEntry {
  std::string where;  // the file and the entry, for errors
  GraphSpec graph;    // named by the entry's key
};

// Its tensors have no roles yet. Their names differ, and their sizes are within the limits.
GraphEntry read_graph_entry(const JsonSection& model_files, std::string_view key);

// `section` has a scale, and under `zero_key` a number that `sign` turns into the zero point.
Quantization read_scale_and_zero_point(const JsonSection& section, std::string_view zero_key, int sign,
                                       Element element);

// The number in a name that is `before`, a number and `after`.
std::optional<size_t> number_between(std::string_view name, std::string_view before, std::string_view after);

// Null if there is none.
const TensorSpec* find_role(const std::vector<TensorSpec>& tensors, Role role,
                            std::optional<size_t> layer = {});

// These throw an error that names the tensor.
void check_tensor_size(std::string_view where, const TensorSpec& tensor);
void expect_shape(std::string_view where, const TensorSpec& tensor,
                  const Shape& shape);  // but for leading 1s
void expect_real_values(std::string_view where, const TensorSpec& tensor);
[[noreturn]] void refuse_unknown_tensor(std::string_view where, const TensorSpec& tensor, bool is_output);

}  // namespace triga::qairt
