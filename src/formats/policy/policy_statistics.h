// The means, deviations and ranges of a robot's values, from a policy's files or from a data set's.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/policy/policy_processors.h"

namespace triga {

struct FeatureStatistics {
  std::string file;                          // for errors
  std::array<std::vector<float>, 2> values;  // those that the mode names; finite, and of one length
};

// `choice` is as PolicyOptions::statistics. The normalizer has a mode.
// Their length is `size` or, if `longest` is not 0, any up to that.
FeatureStatistics read_feature_statistics(const FeatureNormalizer& normalizer, size_t size, size_t longest,
                                          const std::string& choice);

// Among the normalizer's own. Never throws.
std::set<std::string> features_with_statistics(const FeatureNormalizer& normalizer);

// Throws, with `cause` and the way to supply others.
[[noreturn]] void refuse_statistics(std::string_view file, std::string_view cause);

}  // namespace triga
