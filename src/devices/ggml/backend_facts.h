// What ggml's interface does not tell of a back end, read from each one's source. docs/ggml.md has the table.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "devices/device.h"

namespace triga::bridge {

struct BackendFacts {
  std::vector<std::string_view> names;  // of its registry
  std::string_view kind;                // empty: by the type that its device reports

  Arithmetic quantized_linear;
  Arithmetic float_linear;
  Arithmetic attention;
  Arithmetic delta_rule;
  Precision activation = Precision::kF32;  // what its sigmoid and its softmax are good to

  std::vector<DType> suited;  // the formats that it has fast kernels for; empty is all
  std::string_view advice;    // for the others
  size_t memory = 0;          // of a device that reports none; 0 is the host's

  bool norm_cancels =
      false;  // its layer norm takes the squared mean from the mean square, which may leave noise
  bool only_multiplies = false;    // so the host adds a linear's bias
  bool repacks_in_place = false;   // a weight, when it is first multiplied; it is then no table to look up in
  bool caches_by_address = false;  // its packed weights, for as long as a stream lives

  std::vector<std::string_view> driver_files;  // parts of the names of its driver's libraries

  // The bias that is added to a node's result once that is on the host. Empty if there is none.
  std::span<const float> bias_for_host(const Node& node) const;

  Arithmetic arithmetic(const Node& node, const NodeUse& use) const;
  std::optional<std::string> advice_on(DType weights) const;
};

inline constexpr std::string_view kHexagon = "HTP";

// An unknown back end gets cautious ones.
const BackendFacts& facts_of(std::string_view registry_name);

}  // namespace triga::bridge
