#include "base/runtime.h"

namespace triga {

Runtime runtime_of(const std::filesystem::path& model) {
  std::error_code ignored;
  return exists(model / "genie_config.json", ignored) ? Runtime::kQairt : Runtime::kTriga;
}

}  // namespace triga
