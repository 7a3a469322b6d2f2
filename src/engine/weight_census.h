// What a model's weights take.
#pragma once

#include <map>
#include <set>
#include <string>

#include "formats/checkpoint.h"
#include "graph/graph.h"

namespace triga {

// The matrices of some graphs, each counted once.
class WeightCensus {
 public:
  void add(const Graph& graph);

  size_t bytes() const;
  // Such as "Q4_0", or "Q4_K 80%, Q6_K 20%".
  std::string describe() const;

 private:
  std::set<Weight::Key> seen_;
  std::map<DType, size_t> bytes_;
};

// For after loading. Reading a page maps its neighbours, so a little of each file outlives a device's own
// evictions.
void evict_files(const TensorMap& tensors);

}  // namespace triga
