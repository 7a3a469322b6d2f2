// A bundle's text model: its binaries, with a graph of each size in each.
#pragma once

#include <span>
#include <string_view>

#include "formats/qairt/bundle_files.h"
#include "formats/qairt/decoder_graph.h"

namespace triga::qairt {

// Sets the bundle's shards and sizes. `keys` are the entries of model_files that are not an encoder's.
DecoderSizes read_text_shards(const BundleFiles& files, std::span<const std::string_view> keys,
                              bool has_encoder, Bundle& bundle);

}  // namespace triga::qairt
