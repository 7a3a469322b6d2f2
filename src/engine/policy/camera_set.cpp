#include "engine/policy/camera_set.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/quote_list.h"

namespace triga {
namespace {

constexpr size_t kMostNamedCameras = 16;

std::string_view short_camera_name(std::string_view key) {
  for (const std::string_view start : {"observation.images.", "observation."}) {
    if (key.starts_with(start)) return key.substr(start.size());
  }
  return key;
}

// The robot's names come first, as a renaming may swap two of the policy's.
std::optional<size_t> find_camera(std::span<const CameraFeature> cameras, std::string_view name) {
  for (const auto member : {&CameraFeature::robot_key, &CameraFeature::key}) {
    for (size_t i = 0; i < cameras.size(); ++i) {
      if (const std::string& key = cameras[i].*member; name == key || name == short_camera_name(key))
        return i;
    }
  }
  return std::nullopt;
}

std::string camera_names(std::span<const CameraFeature> cameras) {
  return quote_list(cameras, kMostNamedCameras,
                    [](const CameraFeature& camera) { return short_camera_name(camera.robot_key); });
}

std::vector<PolicyCamera> describe_cameras(std::span<const CameraFeature> cameras) {
  std::vector<PolicyCamera> described;
  described.reserve(cameras.size());
  for (const CameraFeature& camera : cameras)
    described.push_back(
        {std::string(short_camera_name(camera.robot_key)), camera.key, camera.width, camera.height});
  return described;
}

}  // namespace

CameraSet::CameraSet(std::span<const CameraFeature> all, std::span<const std::string> chosen) {
  std::vector<bool> is_chosen(all.size());
  for (const std::string& name : chosen) {
    const std::optional<size_t> found = find_camera(all, name);
    if (!found)
      fail(ErrorKind::kInvalidArgument, "the policy has no camera {}: it has {}", quote(name),
           camera_names(all));
    if (is_chosen[*found]) fail(ErrorKind::kInvalidArgument, "the camera {} was chosen twice", quote(name));
    is_chosen[*found] = true;
  }
  for (size_t i = 0; i < all.size(); ++i) {
    if (chosen.empty() ? !all[i].is_unused : is_chosen[i]) cameras_.push_back(all[i]);
    if (chosen.empty() && all[i].is_unused) unused_.push_back(all[i]);
  }
  if (cameras_.empty()) {
    fail(ErrorKind::kUnsupported,
         "the policy was trained with none of its cameras, {}. The option \"cameras\" chooses among them.",
         camera_names(all));
  }
}

std::vector<PolicyCamera> CameraSet::describe() const { return describe_cameras(cameras_); }

std::vector<PolicyCamera> CameraSet::describe_unused() const { return describe_cameras(unused_); }

void CameraSet::check(std::span<const CameraView> views) const {
  bool are_known = views.size() <= cameras_.size();
  for (size_t i = 0; are_known && i < views.size(); ++i) {
    const std::optional<size_t> place = find_camera(cameras_, views[i].camera);
    are_known = place && std::ranges::none_of(views.first(i), [&](const CameraView& earlier) {
                  return place_of(earlier) == *place;
                });
  }
  if (are_known && views.size() == cameras_.size()) return;

  const auto is_unused = [&](const CameraView& view) {
    return !find_camera(cameras_, view.camera) && find_camera(unused_, view.camera);
  };
  std::string advice;
  if (are_known && !views.empty())
    advice = ". If the robot has no others, load it with the option \"cameras\".";
  if (const auto unused = std::ranges::find_if(views, is_unused); unused != views.end()) {
    advice = fmt::format(
        ". {} seems to have been empty in training. To use it or not, name those to use in the option "
        "\"cameras\".",
        quote(unused->camera));
  }
  fail(ErrorKind::kInvalidArgument,
       "the policy takes one view from each of the cameras {}, and was given {}{}", camera_names(cameras_),
       quote_list(views, kMostNamedCameras, &CameraView::camera), advice);
}

size_t CameraSet::place_of(const CameraView& view) const {
  const std::optional<size_t> place = find_camera(cameras_, view.camera);
  TRIGA_CHECK(place);
  return *place;
}

}  // namespace triga
