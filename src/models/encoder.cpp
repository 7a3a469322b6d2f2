#include "models/encoder.h"

namespace triga {

Encoder build_encoder(const Checkpoint& checkpoint, std::optional<DType> weight_dtype) {
  const Tower& tower = *checkpoint.tower;
  const Checkpoint alone{tower.name, checkpoint.config, tower.tensors};
  WeightSource source(alone, weight_dtype);
  Encoder encoder =
      std::visit([&](const auto& config) { return build_encoder(source, config); }, tower.config);
  source.finish();
  return encoder;
}

}  // namespace triga
