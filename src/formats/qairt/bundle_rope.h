// A bundle's RoPE, whose angles the host computes.
#pragma once

#include "formats/qairt/bundle_files.h"
#include "formats/qairt/decoder_graph.h"

namespace triga::qairt {

// Without axes. `context` is that of the longest graph.
RopeConfig read_bundle_rope(const BundleFiles& files, const DecoderSizes& sizes, size_t context);

// How the frequencies are shared out among an image's time, height and width.
struct RopeAxes {
  bool take_turns = false;    // as in Qwen3-VL; in Qwen2.5-VL each axis has a run of them
  std::vector<uint8_t> axes;  // as in RopeConfig
};

// Throws if the bundle's RoPE has none.
RopeAxes read_rope_axes(const BundleFiles& files, size_t pairs);

}  // namespace triga::qairt
