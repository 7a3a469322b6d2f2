#include "base/error.h"
#include "models/encoder.h"

namespace triga {

Encoder build_encoder(WeightSource&, const VisionConfig&) {
  fail(ErrorKind::kUnsupported, "no vision encoder is supported");
}

}  // namespace triga
