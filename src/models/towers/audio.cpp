#include "base/error.h"
#include "models/encoder.h"

namespace triga {

Encoder build_encoder(WeightSource&, const AudioConfig&) {
  fail(ErrorKind::kUnsupported, "no audio encoder is supported");
}

}  // namespace triga
