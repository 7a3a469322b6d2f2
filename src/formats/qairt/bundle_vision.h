// A bundle's encoder of images.
#pragma once

#include <span>
#include <string_view>

#include "formats/qairt/bundle.h"
#include "formats/qairt/bundle_files.h"

namespace triga::qairt {

// Whether an entry of model_files is an encoder's.
bool is_encoder_entry(const JsonSection& model_files, std::string_view key);

// Gives a bundle whose text model is read its vision, its config's `media` and its RoPE's axes, or throws and
// changes nothing. `keys` are the encoder's entries.
void read_bundle_vision(const BundleFiles& files, std::span<const std::string_view> keys, Bundle& bundle);

}  // namespace triga::qairt
