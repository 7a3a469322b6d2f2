#pragma once

#include "placement/assignment.h"

namespace triga {

// Puts on the host, for `reason`, each offloaded node for which applies(node, device). Gives how many.
template <class Predicate>
size_t unseat(Assignment& assignment, Reason reason, Predicate applies) {
  size_t moved = 0;
  for (size_t node = 0; node < assignment.size(); ++node) {
    if (assignment[node].device == kHost || !applies(node, assignment[node].device)) continue;
    assignment[node] = {kHost, reason};
    ++moved;
  }
  return moved;
}

}  // namespace triga
