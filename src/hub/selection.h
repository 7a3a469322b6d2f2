// Which of a source's files make up the model. All refusals come before any weights are fetched.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hub/source.h"

namespace triga::hub {

// By path. Names with control bytes are left out, so that any of these can go in a message.
using Files = std::map<std::string_view, const SourceFile*>;

inline bool is_in_top_folder(std::string_view path) { return path.find('/') == std::string_view::npos; }

struct Selection {
  std::vector<SourceFile> files;
  std::string gguf;  // the path of the first part; empty for a folder
  std::string tag;   // of the GGUF, in its usual spelling
  bool has_weights = true;
  bool is_default = true;  // whether no tag would have given the same
};

// `tag` picks a GGUF. If it is empty: the safetensors, else Q4_0, Q4_K_M, Q8_0, or the only GGUF there is.
// A GGUF comes with its mmproj file. With neither, a QAIRT bundle.
Selection select_files(Source& source, std::string_view tag, bool needs_weights);

// The one of `paths` that goes with the GGUF `model`, if their names tell.
std::optional<std::string> select_mmproj(std::string_view model, std::span<const std::string> paths,
                                         bool is_repository);

// How many models the listing's GGUF files hold.
size_t count_gguf_models(const Listing& listing);

}  // namespace triga::hub
