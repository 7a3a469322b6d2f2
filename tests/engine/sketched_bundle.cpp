#include "engine/sketched_bundle.h"

namespace triga::test {
namespace {

using namespace qairt;

Encoding sixteen_bits(float scale, int32_t zero_point) {
  return {Element::kUint16, Quantization{scale, zero_point}};
}

GraphSpec sketch_graph(const BundleSketch& sketch, GraphSize size, size_t shard, size_t first_layer) {
  const size_t rows = size.rows;
  GraphSpec graph;
  const auto takes = [&](Role role, std::vector<size_t> shape, Encoding encoding, size_t layer = 0) {
    graph.inputs.push_back({"", std::move(shape), encoding, role, layer});
  };
  const auto gives = [&](Role role, std::vector<size_t> shape, Encoding encoding, size_t layer = 0) {
    graph.outputs.push_back({"", std::move(shape), encoding, role, layer});
  };

  if (shard != 0) {
    takes(Role::kHidden, {1, rows, sketch.hidden}, sixteen_bits(1, 9));
  } else if (sketch.deep_rows == 0) {
    takes(Role::kTokenIds, {1, rows}, {Element::kInt32});
  } else {
    takes(Role::kEmbeddings, {1, rows, sketch.hidden}, sixteen_bits(1, 3));
    takes(Role::kMediaMask, {1, rows}, {Element::kBool});
    takes(Role::kDeepRows, {sketch.deep_rows, sketch.hidden}, {Element::kFloat16});
  }
  if (sketch.layers[shard] != 0) {
    takes(Role::kMask, {1, 1, rows, size.context}, sixteen_bits(100.0F / 65535, 65535));
    for (const Role role : {Role::kCos, Role::kSin})
      takes(role, {1, 1, rows, sketch.head_dim / 2}, sixteen_bits(1.0F / 32767, 32768));
  }
  for (size_t layer = first_layer; layer < first_layer + sketch.layers[shard]; ++layer) {
    takes(Role::kKey, {sketch.heads, 1, sketch.head_dim, size.past()}, sketch.cached, layer);
    takes(Role::kValue, {sketch.heads, 1, size.past(), sketch.head_dim}, sketch.cached, layer);
    gives(Role::kValue, {sketch.heads, 1, rows, sketch.head_dim}, sketch.fresh, layer);
    gives(Role::kKey, {sketch.heads, 1, sketch.head_dim, rows}, sketch.fresh, layer);
  }
  if (shard + 1 == sketch.layers.size()) {
    gives(Role::kLogits, {1, rows, sketch.vocabulary}, sixteen_bits(1, 500));
  } else {
    gives(Role::kHidden, {1, rows, sketch.hidden}, sixteen_bits(1, 5));
  }
  return graph;
}

}  // namespace

Bundle sketch_bundle(const BundleSketch& sketch) {
  Bundle bundle{
      .folder = "sketch",
      .config = {.architecture = "sketch", .vocab_size = sketch.vocabulary, .hidden_size = sketch.hidden},
      .rope = {.rotary_dim = sketch.head_dim},
      .sizes = sketch.sizes};
  size_t first_layer = 0;
  for (size_t shard = 0; shard < sketch.layers.size(); first_layer += sketch.layers[shard++]) {
    Binary& binary = bundle.shards.emplace_back();
    for (const GraphSize& size : sketch.sizes) {
      binary.graphs.push_back(sketch_graph(sketch, size, shard, first_layer));
      bundle.config.context_length = std::max(bundle.config.context_length, size.past() + 1);
    }
  }
  if (sketch.deep_rows != 0) bundle.config.media = {.deep_layers = 1};
  return bundle;
}

}  // namespace triga::test
