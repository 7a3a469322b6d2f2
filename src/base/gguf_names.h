// What the names of GGUF files say, by the conventions of those who publish them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace triga {

bool is_gguf(std::string_view path);

// The file with a model's encoder of images.
bool is_mmproj(std::string_view path);

// That, or an importance matrix: a GGUF that is no model.
bool is_gguf_companion(std::string_view path);

// The path without ".gguf", or without "-00002-of-00003.gguf".
std::string_view gguf_stem(std::string_view path);

// Every part of the split that `path` belongs to, in order; or just `path`.
std::vector<std::string> parts_of_gguf(std::string_view path);

// The weight format, in upper case: "Q4_K_M" for "model.q4_k_m.gguf". Empty if the path names none.
std::string gguf_format_tag(std::string_view path);

// Such as "mmproj-tiny-f16.gguf" for "tiny-Q4_0.gguf".
std::string usual_mmproj_name(std::string_view model);

// Where a model's mmproj file may lie: in its folder, or above one that is named for a format, as "Q8_0/"
// is. Each is a start of `model`, in which slashes part the folders.
std::vector<std::string_view> mmproj_folders(std::string_view model);

struct MmprojCandidates {
  // That they are this model's, from the weakest.
  enum class Evidence {
    kNone,
    kOnlyEncoder,  // they are forms of one encoder, but other models lie beside them too
    kOnlyModel,    // they are forms of one encoder, and no other model lies beside them
    kSameName,
  };

  std::vector<std::string> paths;  // the best format first; none is named for another model there
  Evidence evidence = Evidence::kNone;
};

// The mmproj files among `paths` that may be the model's.
MmprojCandidates find_mmproj_candidates(std::string_view model, std::span<const std::string> paths);

}  // namespace triga
