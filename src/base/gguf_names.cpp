#include "base/gguf_names.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include <fmt/core.h>

#include "base/spelling.h"

namespace triga {
namespace {

constexpr std::string_view kExtension = ".gguf";
constexpr std::string_view kWordBreaks = "-_. ";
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
  if (word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string_view::npos) return false;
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

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// With its slash, or empty.
std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

std::string stem_without_format(std::string_view path) {
  const std::string format = gguf_format_tag(file_name_of(path));
  std::string stem(gguf_stem(file_name_of(path)));
  if (const size_t at = to_upper(stem).rfind(format); at != std::string::npos) stem.erase(at, format.size());
  return stem.erase(stem.find_last_not_of(kWordBreaks) + 1);
}

// What is the same in all of a model's files, such as "GEMMA-3-4B-IT". Empty for "mmproj-model-f16.gguf".
std::string model_name_in(std::string_view path) {
  constexpr std::array<std::string_view, 5> kIdleWords = {"MMPROJ", "MODEL", "I1", "IMAT", "IMATRIX"};
  const std::string stem = to_upper(stem_without_format(path));
  std::string name;
  for (size_t begin = 0, end = 0; begin < stem.size(); begin = end + 1) {
    end = std::min(stem.find_first_of(kWordBreaks, begin), stem.size());
    const std::string_view word = std::string_view(stem).substr(begin, end - begin);
    if (!word.empty() && std::ranges::count(kIdleWords, word) == 0)
      name.append(name.empty() ? "" : "-").append(word);
  }
  return name;
}

// An encoder is small, and suffers more from quantising than a text model does.
size_t mmproj_rank(std::string_view path) {
  constexpr std::array<std::string_view, 4> kBestFirst = {"F16", "BF16", "F32", "Q8_0"};
  return std::ranges::find(kBestFirst, gguf_format_tag(file_name_of(path))) - kBestFirst.begin();
}

}  // namespace

bool is_gguf(std::string_view path) { return to_lower(path).ends_with(kExtension); }

bool is_mmproj(std::string_view path) {
  return is_gguf(path) && to_lower(file_name_of(path)).find("mmproj") != std::string::npos;
}

bool is_gguf_companion(std::string_view path) {
  const std::string name = to_lower(file_name_of(path));
  // A model that was quantised with an importance matrix may say so, but then names its format too.
  return is_mmproj(path) || (name.find("imatrix") != std::string::npos && gguf_format_tag(name).empty());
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

std::string usual_mmproj_name(std::string_view model) {
  return fmt::format("mmproj-{}-f16.gguf", stem_without_format(model));
}

std::vector<std::string_view> mmproj_folders(std::string_view model) {
  const std::string_view own = folder_of(model);
  if (own.empty()) return {own};
  const std::string_view above = folder_of(own.substr(0, own.size() - 1));
  const std::string name = to_upper(own.substr(above.size(), own.size() - above.size() - 1));
  const bool is_for_format = is_format(std::string_view(name).substr(name.starts_with("UD-") ? 3 : 0));
  return is_for_format ? std::vector{own, above} : std::vector{own};
}

MmprojCandidates find_mmproj_candidates(std::string_view model, std::span<const std::string> paths) {
  const std::vector<std::string_view> folders = mmproj_folders(model);
  const std::string own_name = model_name_in(model);
  MmprojCandidates found;
  std::set<std::string> other_models;
  for (const std::string& path : paths) {
    if (!is_gguf(path) || std::ranges::count(folders, folder_of(path)) == 0) continue;
    if (is_mmproj(path)) found.paths.push_back(path);
    if (!is_gguf_companion(path)) other_models.insert(model_name_in(path));
  }
  other_models.erase(own_name);

  const auto is_own = [&](const std::string& path) {
    return !own_name.empty() && model_name_in(path) == own_name;
  };
  const bool any_is_own = std::ranges::any_of(found.paths, is_own);
  std::erase_if(found.paths, [&](const std::string& path) {
    const std::string name = model_name_in(path);
    return any_is_own ? !is_own(path) : !name.empty() && other_models.contains(name);
  });
  std::ranges::sort(found.paths, {},
                    [](std::string_view path) { return std::pair(mmproj_rank(path), path); });

  std::set<std::string> names;
  for (const std::string& path : found.paths) names.insert(model_name_in(path));
  using Evidence = MmprojCandidates::Evidence;
  found.evidence = any_is_own             ? Evidence::kSameName
                   : names.size() > 1     ? Evidence::kNone
                   : other_models.empty() ? Evidence::kOnlyModel
                                          : Evidence::kOnlyEncoder;
  return found;
}

}  // namespace triga
