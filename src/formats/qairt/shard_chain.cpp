#include "formats/qairt/shard_chain.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "formats/limits.h"

namespace triga::qairt {
namespace {

size_t rank_in_chain(const DecoderGraph& graph) {
  if (graph.source().role != Role::kHidden) return 0;
  const std::vector<size_t> layers = graph.layers();
  return 1 + (layers.empty() ? kMaxLayers : layers.front());
}

void expect_tensors_in(const DecoderGraph& graph, const DecoderGraph& other) {
  for (const auto side : {&GraphSpec::inputs, &GraphSpec::outputs}) {
    for (const TensorSpec& tensor : graph.graph.*side) {
      const TensorSpec* twin = find_role(other.graph.*side, tensor.role, tensor.layer);
      if (twin == nullptr) {
        fail(ErrorKind::kInvalidFile, "{}: it has {}, which {} of the same shard lacks", graph.where,
             quote(tensor.name), quote(other.graph.name));
      }
      const bool is_past =
          side == &GraphSpec::inputs && (tensor.role == Role::kKey || tensor.role == Role::kValue);
      if (is_past && twin->encoding != tensor.encoding) {
        fail(ErrorKind::kUnsupported,
             "{}: {} has another dtype or other quantization_parameters than in {}, and they share one cache",
             graph.where, quote(tensor.name), quote(other.graph.name));
      }
    }
  }
}

void check_link(const ShardGraphs& before, const ShardGraphs& after) {
  if (before.front().result().role == Role::kLogits) {
    fail(ErrorKind::kInvalidFile, "{}: it gives logits, but {} comes after it", before.front().where,
         quote(after.front().graph.name));
  }
  for (const DecoderGraph& from : before) {
    for (const DecoderGraph& to : after) expect_convertible(to.where, from.result(), to.source());
  }
}

}  // namespace

std::vector<ShardGraphs> chain_shards(std::string_view file, std::vector<DecoderGraph> graphs) {
  if (std::ranges::count(graphs, size_t{0}, rank_in_chain) == 0)
    fail(ErrorKind::kInvalidFile, "{}: no graph in model_files takes input_ids or inputs_embeds", file);
  std::map<size_t, ShardGraphs> ranked;
  for (DecoderGraph& graph : graphs) {
    ShardGraphs& shard = ranked[rank_in_chain(graph)];
    if (!shard.empty()) {
      expect_tensors_in(graph, shard.front());
      expect_tensors_in(shard.front(), graph);
    }
    shard.push_back(std::move(graph));
    checked_size(file, "the number of graphs in a shard", std::ssize(shard), kMaxGraphSizes);
  }

  std::vector<ShardGraphs> shards;
  size_t next_layer = 0;
  for (auto& [rank, shard] : ranked) {
    for (const size_t layer : shard.front().layers()) {
      if (layer != next_layer++) {
        fail(ErrorKind::kInvalidFile, "{}: it has past_key_{}_in where layer {} must come next",
             shard.front().where, layer, next_layer - 1);
      }
    }
    if (!shards.empty()) check_link(shards.back(), shard);
    shards.push_back(std::move(shard));
  }
  if (const DecoderGraph& last = shards.back().front(); last.result().role != Role::kLogits) {
    fail(ErrorKind::kInvalidFile, "{}: it is of the last shard, but gives {} and no logits", last.where,
         quote(last.result().name));
  }
  if (next_layer == 0) fail(ErrorKind::kUnsupported, "{}: no graph takes past keys and values", file);
  return shards;
}

}  // namespace triga::qairt
