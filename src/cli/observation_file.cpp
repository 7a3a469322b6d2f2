#include "cli/observation_file.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/input.h"
#include "cli/media_input.h"
#include "engine/prompt_form.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

// A view is decoded before the policy can refuse its camera.
constexpr size_t kMaxViews = 64;

// Python writes these for values that are not finite. Empty if there is none outside the strings.
std::string_view find_non_finite_word(std::string_view text) {
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (text[at] == '\\') ++at;
    } else {
      for (const std::string_view word : {"NaN", "Infinity"}) {
        if (text.substr(at).starts_with(word)) return word;
      }
    }
  }
  return {};
}

class ObservationReader {
 public:
  explicit ObservationReader(const std::string& file)
      : name_(display_name(file)), folder_(file == "-" ? "" : expand_user(file).parent_path()) {
    parse(read_input(file));
    if (!root_.is_object()) {
      fail(ErrorKind::kInvalidFile, "{} must hold a JSON object with task, state and images, not a JSON {}",
           name_, root_.type_name());
    }
    for (const auto& [key, value] : root_.get_ref<const Json::object_t&>()) {
      if (key != "task" && key != "state" && key != "images")
        log_warning("{}: {} is ignored. An observation has task, state and images.", name_, quote(key));
    }
  }

  std::string task() const { return member("task", Json::value_t::string, "a string").get<std::string>(); }

  std::vector<float> state() const {
    std::vector<float> values;
    for (const Json& value : member("state", Json::value_t::array, "an array of numbers")) {
      if (!value.is_number() || std::abs(value.get<double>()) > std::numeric_limits<float>::max()) {
        fail(ErrorKind::kInvalidFile, "{}: state[{}] is {}, and must be a number that is finite in f32",
             name_, values.size(),
             value.is_string() ? "the string " + quote(value.get<std::string>()) : shown(value));
      }
      values.push_back(value.get<float>());
    }
    return values;
  }

  std::vector<CameraImage> images() const {
    const auto& cameras = member("images", Json::value_t::object, "an object with a path for each camera")
                              .get_ref<const Json::object_t&>();
    if (cameras.size() > kMaxViews) {
      fail(ErrorKind::kLimitExceeded, "{} has {} images, more than the limit of {}", name_, cameras.size(),
           kMaxViews);
    }
    std::vector<std::filesystem::path> paths;
    for (const auto& [camera, value] : cameras) paths.push_back(path_of(camera, value));
    const std::filesystem::path base = base_of(paths);

    std::vector<CameraImage> decoded;
    for (const auto& [camera, value] : cameras) {
      const std::string path = (base / paths[decoded.size()]).string();
      try {
        const MediaPath given{MediaKind::kImage, path == "-" ? "./-" : path};
        decoded.push_back({camera, decode_image(file_of(open_media({&given, 1}).front()))});
      } catch (const Error& error) {
        fail(error.kind(), "{}, camera {}: {}", name_, quote(camera), error.what());
      }
    }
    return decoded;
  }

 private:
  static std::string shown(const Json& value) {
    return value.is_structured() || value.is_string() ? fmt::format("a JSON {}", value.type_name())
                                                      : dump_json(value);
  }

  void parse(std::string_view text) {
    try {
      root_ = parse_json(text, name_);
    } catch (const Error& error) {
      const std::string_view word = find_non_finite_word(text);
      if (word.empty()) throw;
      fail(error.kind(), "{}. It holds {}, and every value of a state must be finite.", error.what(), word);
    }
  }

  const Json& member(std::string_view key, Json::value_t type, std::string_view wanted) const {
    const Json* value = find_member(root_, key);
    if (value == nullptr)
      fail(ErrorKind::kInvalidFile, "{} has no \"{}\", which must be {}", name_, key, wanted);
    if (value->type() != type)
      fail(ErrorKind::kInvalidFile, "{}: \"{}\" is {}, and must be {}", name_, key, shown(*value), wanted);
    return *value;
  }

  std::filesystem::path path_of(const std::string& camera, const Json& value) const {
    const auto* text = value.get_ptr<const std::string*>();
    if (text == nullptr || text->empty() || text->find('\0') != std::string::npos) {
      fail(ErrorKind::kInvalidFile, "{}: the image of {} is {}, and must be the path of a file", name_,
           quote(camera), text != nullptr ? quote(*text) : shown(value));
    }
    return expand_user(*text);
  }

  // The working folder stands in only if it has all of the images and the file's own folder has none, so
  // that one observation never mixes the views of two.
  std::filesystem::path base_of(const std::vector<std::filesystem::path>& paths) const {
    const auto is_only_in_working_folder = [&](const std::filesystem::path& path) {
      std::error_code ignored;
      return path.is_absolute() ||
             (!exists(symlink_status(folder_ / path, ignored)) && exists(path, ignored));
    };
    return std::ranges::all_of(paths, is_only_in_working_folder) ? "" : folder_;
  }

  std::string name_;
  std::filesystem::path folder_;
  Json root_;
};

}  // namespace

OwnedObservation read_observation(const std::string& file) {
  const ObservationReader reader(file);
  std::string task = reader.task();
  std::vector<float> state = reader.state();
  return {reader.images(), std::move(state), std::move(task)};
}

NpyMatrix read_noise(const std::string& file) {
  const std::string name = "the noise in " + display_name(file);
  NpyMatrix noise = parse_npy_matrix(read_input(file), name);
  for (size_t i = 0; i < noise.values.size(); ++i) {
    if (std::isfinite(noise.values[i])) continue;
    fail(ErrorKind::kInvalidFile, "{} has {} at [{}, {}], and must be finite", name, noise.values[i],
         i / noise.columns, i % noise.columns);
  }
  return noise;
}

void check_noise_shape(const NpyMatrix& noise, const std::string& file, size_t chunk_size,
                       size_t noise_size) {
  if (noise.rows == chunk_size && noise.columns == noise_size) return;
  fail(ErrorKind::kInvalidArgument, "the noise in {} has the shape [{}, {}], and this policy takes [{}, {}]",
       display_name(file), noise.rows, noise.columns, chunk_size, noise_size);
}

}  // namespace triga::cli
