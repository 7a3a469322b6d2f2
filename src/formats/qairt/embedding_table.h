// The table from which the host embeds tokens, for a bundle whose first shard does not.
#pragma once

#include "formats/qairt/bundle_files.h"
#include "formats/qairt/decoder_graph.h"

namespace triga::qairt {

EmbeddingTable read_embedding_table(const BundleFiles& files, const DecoderSizes& sizes);

}  // namespace triga::qairt
