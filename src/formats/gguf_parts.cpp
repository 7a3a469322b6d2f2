#include "formats/gguf_parts.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "formats/config_rules.h"
#include "formats/limits.h"
#include "formats/towers/mmproj.h"

namespace triga {
namespace {

// What a part says of itself and of the whole.
struct Split {
  int64_t index = 0;  // from 0
  int64_t parts = 1;
  int64_t tensors = 0;  // in all parts

  bool operator==(const Split&) const = default;
};

Split read_split(const GgufFile& file) {
  const int64_t parts = file.integer("split.count").value_or(1);
  if (parts == 0 || parts == 1) return {};  // merging a split file leaves a count of 0
  checked_size(file.name(), "split.count", parts, kMaxWeightFiles);
  const int64_t index = file.integer("split.no").value_or(0);
  if (index < 0 || index >= parts) {
    fail(ErrorKind::kInvalidFile, "{}: split.no is {}, but there are {} parts", file.name(), index, parts);
  }
  return {index, parts, file.integer("split.tensors.count").value_or(0)};
}

std::string name_ending(int64_t index, int64_t parts) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, parts);
}

// Part `index` of the whole that `known` belongs to.
GgufFile open_sibling(const GgufFile& known, int64_t index) {
  Split split = read_split(known);
  if (index == split.index) return known;
  const std::string ending = name_ending(split.index, split.parts);
  if (!known.name().ends_with(ending)) {
    fail(ErrorKind::kInvalidFile,
         "{} is part {} of {}, but its name does not end in {}, so the others cannot be found. Rename it.",
         known.name(), split.index + 1, split.parts, ending);
  }
  const std::string path =
      known.name().substr(0, known.name().size() - ending.size()) + name_ending(index, split.parts);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    fail(ErrorKind::kNotFound, "{} is missing: the model is split into {} files. Download them all.", path,
         split.parts);
  }

  GgufFile part = GgufFile::open(path);
  split.index = index;
  if (const Split found = read_split(part); found != split) {
    fail(ErrorKind::kInvalidFile,
         "{} does not belong with {}: it is part {} of {} of a model with {} tensors, not part {} of {} of "
         "one "
         "with {}",
         path, known.name(), found.index + 1, found.parts, found.tensors, index + 1, split.parts,
         split.tensors);
  }
  return part;
}

GgufFile open_model_file(const std::filesystem::path& path) {
  GgufFile file = GgufFile::open(path);
  if (holds_only_an_encoder(file)) {
    fail(ErrorKind::kUnsupported,
         "{} is an mmproj file, which holds only a model's encoder. Name the model's own GGUF file, and keep "
         "this one beside it or give it as mmproj.",
         file.name());
  }
  return file;
}

}  // namespace

std::vector<GgufFile> open_gguf_parts(const std::filesystem::path& path) {
  const GgufFile named = open_model_file(path);
  const Split split = read_split(named);
  if (split.parts == 1) return {named};

  const size_t expected = checked_size(named.name(), "split.tensors.count", split.tensors, kMaxTensors);
  std::vector<GgufFile> parts;
  size_t found = 0;
  for (int64_t index = 0; index < split.parts && found <= expected; ++index) {
    found += parts.emplace_back(open_sibling(named, index)).tensor_count();
  }
  if (found != expected) {
    fail(ErrorKind::kInvalidFile, "{}: split.tensors.count is {}, but the first {} parts hold {} tensors",
         named.name(), expected, parts.size(), found);
  }
  return parts;
}

GgufFile open_first_gguf_part(const std::filesystem::path& path) {
  return open_sibling(open_model_file(path), 0);
}

}  // namespace triga
