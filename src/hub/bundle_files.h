// Which of a source's files make up a QAIRT bundle. What is inside them is for the bundle's reader to check.
#pragma once

#include <set>
#include <string_view>

#include "hub/selection.h"
#include "hub/source.h"

namespace triga::hub {

// A context binary or an embedding table.
bool is_bundle_weights(std::string_view path);

bool holds_bundle(const Files& files);

// The configs and the weights at its top, and whatever else its configs name. With weights, it refuses those
// that are missing or known to be cut off, and a name or a link that leaves the bundle.
std::set<std::string_view> find_bundle_files(Source& source, const Files& files, bool needs_weights);

}  // namespace triga::hub
