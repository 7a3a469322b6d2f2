#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/policy/policy_config.h"
#include "triga/policy.h"

namespace triga {

// The cameras that a policy is run with, in the order in which their views enter the prefix.
class CameraSet {
 public:
  // `chosen` is as PolicyOptions::cameras.
  CameraSet(std::span<const CameraFeature> all, std::span<const std::string> chosen);

  size_t size() const { return cameras_.size(); }
  std::vector<PolicyCamera> describe() const;
  std::vector<PolicyCamera> describe_unused() const;

  // Throws unless each camera has one view, and there is no other.
  void check(std::span<const CameraView> views) const;
  // Of a view that passed.
  size_t place_of(const CameraView& view) const;

 private:
  std::vector<CameraFeature> cameras_;
  std::vector<CameraFeature> unused_;  // as in PolicyInfo
};

}  // namespace triga
