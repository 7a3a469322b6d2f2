#include "hub/gguf_names.h"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "base/spelling.h"
#include "hub/model_name.h"

namespace triga::hub {
namespace {

constexpr std::string_view kExtension = ".gguf";
constexpr size_t kSplitSuffixBytes = std::string_view("-00001-of-00003.gguf").size();

// The number of parts, if the path names one part of a split.
std::optional<uint64_t> split_count(std::string_view path) {
  if (!is_gguf(path) || path.size() < kSplitSuffixBytes) return std::nullopt;
  const std::string_view suffix = path.substr(path.size() - kSplitSuffixBytes);
  const auto index = parse_unsigned(suffix.substr(1, 5));
  const auto count = parse_unsigned(suffix.substr(10, 5));
  const bool is_split = suffix[0] == '-' && suffix.substr(6, 4) == "-of-" && index >= 1U && index <= count;
  return is_split ? count : std::nullopt;
}

// Such as Q8_0, IQ4_XS, TQ1_0, BF16 or MXFP4_MOE.
bool is_format(std::string_view word) {
  if (!std::ranges::all_of(word, is_tag_character)) return false;
  const std::string_view head = word.substr(0, word.find('_'));
  for (const std::string_view name : {"F16", "F32", "BF16", "FP16", "FP32", "MXFP4", "NVFP4"}) {
    if (head == name) return true;
  }
  for (const std::string_view family : {"Q", "IQ", "TQ"}) {
    if (head.size() == family.size() + 1 && head.starts_with(family) && head.back() >= '1' &&
        head.back() <= '8') {
      return true;
    }
  }
  return false;
}

// The format that is all of `word`, or its end from an underscore on, as in "MODEL_Q4_0".
std::string_view format_in(std::string_view word) {
  while (!is_format(word)) {
    const size_t underscore = word.find('_');
    if (underscore == std::string_view::npos) return {};
    word.remove_prefix(underscore + 1);
  }
  return word;
}

}  // namespace

bool is_gguf(std::string_view path) { return to_lower(path).ends_with(kExtension); }

bool is_gguf_companion(std::string_view path) {
  const std::string name = to_lower(path.substr(path.rfind('/') + 1));
  // A model that was quantised with an importance matrix may say so, but then names its format too.
  return name.find("mmproj") != std::string::npos ||
         (name.find("imatrix") != std::string::npos && gguf_format_tag(name).empty());
}

std::string_view gguf_stem(std::string_view path) {
  if (!is_gguf(path)) return path;
  return path.substr(0, path.size() - (split_count(path) ? kSplitSuffixBytes : kExtension.size()));
}

std::vector<std::string> parts_of_gguf(std::string_view path) {
  const auto count = split_count(path);
  if (!count) return {std::string(path)};
  const std::string_view extension = path.substr(path.size() - kExtension.size());
  std::vector<std::string> parts;
  for (uint64_t index = 1; index <= *count; ++index) {
    parts.push_back(fmt::format("{}-{:05}-of-{:05}{}", gguf_stem(path), index, *count, extension));
  }
  return parts;
}

std::string gguf_format_tag(std::string_view path) {
  const std::string stem = to_upper(gguf_stem(path));
  // From the last word to the first, as a model's own name may hold the format that it was made from.
  for (std::string_view rest = stem; !rest.empty();) {
    const size_t word_begin = rest.find_last_of("-./ ") + 1;
    const std::string_view format = format_in(rest.substr(word_begin));
    rest = rest.substr(0, word_begin == 0 ? 0 : word_begin - 1);
    // "UD-" marks another mix of formats, often published beside the plain one.
    if (!format.empty()) return fmt::format("{}{}", rest.ends_with("-UD") ? "UD-" : "", format);
  }
  return {};
}

}  // namespace triga::hub
