// A QAIRT bundle: a model that Qualcomm's compiler has turned into context binaries for one NPU.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/qairt_graph.h"
#include "formats/model_config.h"
#include "formats/vision_config.h"

namespace triga::qairt {

// The sizes that one graph of each shard was compiled for.
struct GraphSize {
  size_t rows = 0;     // the tokens that a run takes: 1 in decode
  size_t context = 0;  // those and the past ones

  size_t past() const { return context - rows; }  // at least 1
  bool operator==(const GraphSize&) const = default;
};

// [vocabulary, hidden], with real values. The file is long enough.
struct EmbeddingTable {
  std::filesystem::path file;
  size_t offset = 0;  // in bytes; a multiple of the element's size
  Encoding encoding;
};

// An encoder of images of one size, as Qwen2.5-VL and Qwen3-VL have it.
struct BundleVision {
  Binary binary;  // of one graph
  size_t width = 0;
  size_t height = 0;  // both are multiples of patch * merge
  size_t patch = 0;
  size_t frames = 0;
  size_t merge = 0;
  size_t window = 0;  // pixels on a side of the windows into which it sorts the patches; 0 if it has none
  double rope_theta = 10000;
  PixelConfig pixels;
};

// All of it has been checked, so that a runner need not:
// - The first shard takes token ids or embeddings, and each later one the hidden output of the one before.
//   The last gives logits. Every tensor has a role, and the shape that goes with it.
// - A shard's graphs have the same tensors. The past keys and values of one layer have one encoding in all of
//   them, and each has its output in the same graph. No two shards have the same layer.
// - A tensor that the host computes or reads has real values. One that it hands on can be converted.
struct Bundle {
  std::filesystem::path folder;
  // Without layers. Its architecture is the bundle's model_id, and its context one more than the longest
  // past. `media` is set with `vision`. The hidden size is 0 if no tensor shows it, as in a lone shard.
  ModelConfig config;
  RopeConfig rope;  // its rotary_dim is twice the width of every cos and sin
  TokenId pad_token = 0;
  std::string precision;  // such as "w4a16", or empty

  std::vector<GraphSize> sizes;              // by rows and then by context, ascending
  std::vector<Binary> shards;                // in order; each has a graph for each of `sizes`
  std::optional<EmbeddingTable> embeddings;  // set if the first shard takes embeddings
  std::optional<BundleVision> vision;
  std::string why_no_vision;  // as Checkpoint::why_no_tower
  HtpSettings htp;
};

// Reads no binary. Without `with_vision`, an encoder is left out.
Bundle open_bundle(const std::filesystem::path& folder, bool with_vision = true);

// Jinja source made of the prefixes in its metadata, for a bundle whose tokenizer comes with no template.
// Empty for any other folder.
std::optional<std::string> built_in_chat_template(const std::filesystem::path& folder);

}  // namespace triga::qairt
