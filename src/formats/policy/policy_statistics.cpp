#include "formats/policy/policy_statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/error.h"
#include "base/quote_list.h"
#include "formats/folder_files.h"
#include "formats/json_section.h"
#include "formats/safetensors.h"
#include "platform/mapped_file.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDataSetMark = ".buffer.";  // as in "so100.buffer.action.mean"
constexpr std::string_view kHowToSupply =
    "set the option statistics (--statistics) to the meta/stats.json of the data set that the policy was "
    "trained on, or to a safetensors file with tensors such as action.mean";

// Under keys such as "action.mean".
struct StatisticsTable {
  std::string file;
  std::map<std::string, Tensor, std::less<>> tensors;

  std::set<std::string> data_sets() const {
    std::set<std::string> names;
    for (const auto& [key, tensor] : tensors) {
      if (const size_t end = key.find(kDataSetMark); end != std::string::npos)
        names.insert(key.substr(0, end));
    }
    return names;
  }

  std::set<std::string> features() const {
    std::set<std::string> names;
    for (const auto& [key, tensor] : tensors) names.insert(key.substr(0, key.rfind('.')));
    return names;
  }
};

std::string list_data_sets(const std::set<std::string>& names) {
  constexpr size_t kMostListed = 32;
  return quote_list(names, kMostListed);
}

StatisticsTable read_statistics_tensors(const fs::path& path) {
  StatisticsTable table{path.string()};
  for (const StoredTensor& tensor : read_safetensors(map_file(path), table.file)) {
    if (tensor.integer_bytes == 0) table.tensors.emplace(tensor.name, tensor);
  }
  return table;
}

// Only what the normalizer needs, as a camera's are nested lists.
StatisticsTable read_statistics_json(const fs::path& path, const FeatureNormalizer& normalizer) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  StatisticsTable table{path.string()};
  const JsonSection feature = JsonSection::open(path).section(normalizer.feature);
  for (const std::string_view name : normalizer.mode->statistics) {
    const std::string key = feature.path_of(name);
    if (const auto values = feature.numbers(name, {-kLargest, kLargest}); values && !values->empty())
      table.tensors.emplace(key, make_tensor(key, {values->size()}, *values));
  }
  return table;
}

StatisticsTable read_statistics_table(const fs::path& path, const FeatureNormalizer& normalizer) {
  try {
    return path.extension() == ".json" ? read_statistics_json(path, normalizer)
                                       : read_statistics_tensors(path);
  } catch (const Error& error) {
    fail(error.kind(), "the statistics cannot be read: {}", error.what());
  }
}

StatisticsTable read_own_statistics(const FeatureNormalizer& normalizer) {
  if (normalizer.statistics.empty()) {
    refuse_statistics(normalizer.processor, fmt::format("it normalises {} by {}, and names none for that",
                                                        normalizer.feature, normalizer.mode->name));
  }
  if (!is_present(normalizer.statistics)) {
    fail(ErrorKind::kNotFound, "the policy's statistics are missing: there is no {}. Download it, or {}.",
         normalizer.statistics.string(), kHowToSupply);
  }
  return read_statistics_table(normalizer.statistics, normalizer);
}

// A data set of the policy's own comes before a file of the same name.
std::pair<StatisticsTable, std::string> choose_statistics(const FeatureNormalizer& normalizer,
                                                          const std::string& choice) {
  if (choice.empty()) return {read_own_statistics(normalizer), ""};
  StatisticsTable own;
  try {
    own = read_own_statistics(normalizer);
  } catch (const Error&) {
    own = {};  // a file may stand in for damaged ones
  }
  const std::set<std::string> names = own.data_sets();
  if (names.contains(choice)) return {own, choice + std::string(kDataSetMark)};
  if (!is_present(choice)) {
    fail(ErrorKind::kNotFound, "statistics is {}, which is neither a file nor a data set of the policy's. {}",
         quote(choice),
         names.empty() ? "It has no data sets to choose from." : "Those are " + list_data_sets(names) + ".");
  }
  std::error_code ignored;
  const fs::path path(choice);
  const bool is_data_set = fs::is_directory(path, ignored);
  return {read_statistics_table(is_data_set ? path / "meta" / "stats.json" : path, normalizer), ""};
}

[[noreturn]] void refuse_absent_statistic(const StatisticsTable& table, std::string_view feature,
                                          std::string_view key, bool may_choose) {
  const std::set<std::string> names = table.data_sets();
  const std::set<std::string> features = table.features();
  if (names.empty() || features.contains(std::string(feature)))
    refuse_statistics(table.file, fmt::format("there is no {}", quote(key)));
  const auto covers = [&](const std::string& name) {
    return features.contains(fmt::format("{}{}{}", name, kDataSetMark, feature));
  };
  const std::string keyed = "they are keyed by data set: " + list_data_sets(names);
  if (std::ranges::none_of(names, covers))
    refuse_statistics(table.file, fmt::format("{}, and none of those has {}", keyed, feature));
  if (!may_choose) refuse_statistics(table.file, fmt::format("{}, and there is no {}", keyed, quote(key)));
  fail(ErrorKind::kInvalidFile,
       "the statistics in {} are unusable until one set is chosen, as {}. Give its name as the option "
       "statistics (--statistics {}). Or {}.",
       table.file, keyed, quote(*std::ranges::find_if(names, covers)), kHowToSupply);
}

}  // namespace

void refuse_statistics(std::string_view file, std::string_view cause) {
  fail(ErrorKind::kInvalidFile, "the statistics in {} are unusable: {}. To use others, {}.", file, cause,
       kHowToSupply);
}

FeatureStatistics read_feature_statistics(const FeatureNormalizer& normalizer, size_t size, size_t longest,
                                          const std::string& choice) {
  const auto [table, prefix] = choose_statistics(normalizer, choice);
  FeatureStatistics statistics{table.file};
  for (size_t i = 0; i < statistics.values.size(); ++i) {
    const std::string key =
        fmt::format("{}{}.{}", prefix, normalizer.feature, normalizer.mode->statistics[i]);
    const auto found = table.tensors.find(key);
    if (found == table.tensors.end()) refuse_absent_statistic(table, normalizer.feature, key, choice.empty());
    const Tensor& tensor = found->second;
    if (i == 0 && tensor.columns() != 0 && tensor.columns() <= longest) size = tensor.columns();
    if (tensor.rows() != 1 || tensor.columns() != size) {
      const std::string rule =
          longest == 0 ? fmt::format("config.json gives {} {} values", normalizer.feature, size)
          : i == 0     ? fmt::format("the policy takes from 1 to {} values", longest)
                       : fmt::format("the {} has {} values", normalizer.mode->statistics[0], size);
      refuse_statistics(table.file,
                        fmt::format("{} has the shape {}, and {}", quote(key), describe(tensor.shape), rule));
    }
    statistics.values[i] = tensor.to_floats();
    for (size_t joint = 0; joint < size; ++joint) {
      if (const float value = statistics.values[i][joint]; !std::isfinite(value))
        refuse_statistics(table.file,
                          fmt::format("{}[{}] is {}, which is not finite", quote(key), joint, value));
    }
  }
  return statistics;
}

std::set<std::string> features_with_statistics(const FeatureNormalizer& normalizer) {
  try {
    return read_statistics_tensors(normalizer.statistics).features();
  } catch (const Error&) {
    return {};  // reading the units reports it
  }
}

}  // namespace triga
