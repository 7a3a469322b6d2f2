// Llama 2 and 3, and the many models in their shape, such as SmolLM2 and TinyLlama.
#include "models/decoder.h"
#include "models/families.h"

namespace triga {

Graph build_llama(WeightSource& source) {
  return build_decoder(source, [](Builder& g, Value x, const Layer& layer) {
    return attend(g, project_qkv(g, x, layer, Bias::kIfPresent), layer);
  });
}

}  // namespace triga
