#include "base/qairt_graph.h"

#include <functional>
#include <numeric>

namespace triga::qairt {

size_t TensorSpec::values() const {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

}  // namespace triga::qairt
