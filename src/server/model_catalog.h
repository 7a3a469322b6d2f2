// The names that a request may use. None of them reaches the network, or a path that the server was not
// given.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/store.h"

namespace triga::server {

struct ModelSource {
  std::string name;
  std::filesystem::path path;
  std::string version;   // tells apart two pulls to one path
  int64_t created = 0;   // Unix time
  bool is_main = false;  // the MODEL of the command line

  bool operator==(const ModelSource&) const = default;
};

// It reads the store on every call, so a pull or a removal shows at once. Any threads may use it.
class ModelCatalog {
 public:
  // Before any other call.
  const ModelSource& set_main(const std::string& name, const std::filesystem::path& path);

  // No name means the main model. Throws ApiError.
  ModelSource find(const std::optional<std::string>& name) const;
  // The main model first, and no robot policy.
  std::vector<ModelSource> list() const;

 private:
  ModelSource source_of(const hub::StoredModel& model) const;

  hub::Store store_;
  std::optional<ModelSource> main_;
};

}  // namespace triga::server
