#include "models/policies/policy_source.h"

namespace triga {
namespace {

Checkpoint as_decoder(Checkpoint part, const StackShape& shape) {
  part.config.layers.assign(shape.layers, {.heads = shape.heads,
                                           .kv_heads = shape.kv_heads,
                                           .head_dim = shape.head_dim,
                                           .rope = {.theta = 10000, .rotary_dim = shape.head_dim},
                                           .intermediate_size = shape.inner});
  return part;
}

}  // namespace

PolicySource::PolicySource(const PolicyCheckpoint& checkpoint, std::optional<DType> dtype)
    : config_(checkpoint.config),
      backbone_decoder_(as_decoder(checkpoint.backbone, config_.backbone)),
      expert_decoder_(as_decoder(checkpoint.expert, config_.expert)),
      vision_(checkpoint.vision, dtype),
      backbone_(backbone_decoder_, dtype),
      expert_(expert_decoder_, dtype) {}

void PolicySource::finish() const {
  vision_.finish();
  backbone_.finish();
  expert_.finish();
}

}  // namespace triga
