// One graph of a text model's shard: its tensors' roles, and the sizes that their shapes show.
#pragma once

#include "formats/qairt/bundle.h"
#include "formats/qairt/graph_entry.h"

namespace triga::qairt {

// What all graphs agree on. Each is 0 until a tensor shows it.
struct DecoderSizes {
  size_t hidden = 0;
  size_t vocabulary = 0;
  size_t kv_heads = 0;
  size_t head_dim = 0;
  size_t rope_pairs = 0;
};

struct DecoderGraph : GraphEntry {
  GraphSize size;  // with a context of 0 if it has no mask, as a shard of only the embeddings or the head

  const TensorSpec& source() const;    // token ids, embeddings or the hidden state
  const TensorSpec& result() const;    // the hidden state or logits
  std::vector<size_t> layers() const;  // ascending
};

// Checks all that one graph can show. It adds to `sizes`, and must agree with what is there.
DecoderGraph read_decoder_graph(GraphEntry entry, DecoderSizes& sizes);

// The same tensors, as a graph of another size has them.
GraphSpec resized_graph(const DecoderGraph& sample, const DecoderSizes& sizes, GraphSize size);

// Throws unless the host can hand what `from` holds on to `to`.
void expect_convertible(std::string_view where, const TensorSpec& from, const TensorSpec& to);

}  // namespace triga::qairt
