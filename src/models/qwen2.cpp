// Qwen2 and Qwen2.5: Llama, with biases on q, k and v.
#include "models/decoder.h"
#include "models/families.h"

namespace triga {

Graph build_qwen2(WeightSource& source) {
  return build_decoder(source, [](Builder& g, Value x, const Layer& layer) {
    return attend(g, project_qkv(g, x, layer, Bias::kRequired), layer);
  });
}

}  // namespace triga
