// Which graphs make up each shard of a text model, going by their tensors alone.
#pragma once

#include <string_view>
#include <vector>

#include "formats/qairt/decoder_graph.h"

namespace triga::qairt {

using ShardGraphs = std::vector<DecoderGraph>;  // never empty

// In the order in which they run: the one that takes the tokens, those with layers, and a head that stands
// alone. Each one's graphs have the same tensors, and fit those of the one before. `file` is for errors.
std::vector<ShardGraphs> chain_shards(std::string_view file, std::vector<DecoderGraph> graphs);

}  // namespace triga::qairt
