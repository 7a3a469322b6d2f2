// What a device takes to do things, as measured once on this machine. Times are seconds.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace triga {

struct DeviceCosts {
  // The time for a number of rows. Between points it is linear, and past the last it is proportional.
  struct Point {
    size_t rows = 0;
    double seconds = 0;

    bool operator==(const Point&) const = default;
  };
  using Curve = std::vector<Point>;  // by rows; from 1, unless the device refuses so few

  double submit = 0;                     // for a call, whatever is in it; 0 on the host
  double per_byte = 0;                   // to copy a value to it or from it; 0 on the host
  double per_node = 0;                   // for each node of a call, whatever its size
  double per_value = 0;                  // of a node that has no curve; infinite if it runs none
  Curve attention;                       // for each column of the queries and each token that the rows see
  std::map<DType, Curve> linear;         // for each weight; empty for a format that it refuses
  std::optional<Curve> delta_rule;       // for each value of the state; measured once a model has the op
  std::optional<Curve> dense_attention;  // as `attention`, and likewise

  // Without the submit and the copies. Each row of attention to its own past sees about `seen` tokens.
  // Infinite for what could not be measured.
  double node_seconds(const Node& node, size_t rows, size_t seen) const;

  bool operator==(const DeviceCosts&) const = default;
};

}  // namespace triga
