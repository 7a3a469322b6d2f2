#include "server/policy/sent_observation.h"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/quote_list.h"
#include "base/tensor.h"
#include "base/utf8.h"
#include "server/policy/packed_array.h"

namespace triga::server {
namespace {

constexpr size_t kMaxObservationKeys = 256;
constexpr size_t kMaxKeyBytes = 256;
constexpr std::string_view kImagesStart = "images.";

// A member of the message, or of a map in it that only groups others.
struct SentEntry {
  std::string key;   // as it was sent, with a '/' after that of its map
  std::string name;  // the same for every spelling: "images.wrist", for "observation/images/wrist"
  const Packed* value;
};

std::string name_of_key(std::string key) {
  for (const std::string_view group : {"observation", "images"}) {
    const size_t end = group.size();
    if (!key.starts_with(group) || key.size() == end || (key[end] != '.' && key[end] != '/')) continue;
    key.erase(0, end + 1);
    if (group == "images") key.insert(0, kImagesStart);
  }
  return key;
}

void collect_entries(const Packed::Map& map, const std::string& start, std::vector<SentEntry>& entries) {
  for (size_t i = 0; i < map.items.size(); i += 2) {
    const std::optional<std::string_view> own_key = text_of(map.items[i]);
    if (!own_key)
      fail(ErrorKind::kInvalidArgument, "a key of the observation is {}, and must be a text",
           map.items[i].kind());
    if (own_key->size() > kMaxKeyBytes)
      fail(ErrorKind::kInvalidArgument, "the key {} is longer than {} bytes", quote(*own_key), kMaxKeyBytes);
    const Packed& value = map.items[i + 1];
    if (value.as<std::monostate>() != nullptr) continue;

    const std::string key = start + std::string(*own_key);
    const std::string name = name_of_key(key);
    const auto* group = value.as<Packed::Map>();
    if (group != nullptr && !is_packed_array(value) && (key == "observation" || name == "images")) {
      collect_entries(*group, key + '/', entries);
    } else if (entries.size() == kMaxObservationKeys) {
      fail(ErrorKind::kInvalidArgument, "the observation has more than {} keys", kMaxObservationKeys);
    } else {
      entries.push_back({key, name, &value});
    }
  }
}

const SentEntry* find_entry(std::span<const SentEntry> entries,
                            std::initializer_list<std::string_view> names) {
  const SentEntry* found = nullptr;
  for (const SentEntry& entry : entries) {
    if (std::ranges::count(names, entry.name) == 0) continue;
    if (found != nullptr) {
      fail(ErrorKind::kInvalidArgument, "the observation has its {} twice, as {} and as {}", *names.begin(),
           quote(found->key), quote(entry.key));
    }
    found = &entry;
  }
  return found;
}

const SentEntry& needed_entry(std::span<const SentEntry> entries,
                              std::initializer_list<std::string_view> names, std::string_view spellings) {
  if (const SentEntry* found = find_entry(entries, names)) return *found;
  constexpr size_t kMostNamed = 16;
  fail(ErrorKind::kInvalidArgument, "the observation has no {}, which goes under {}. Its keys are: {}",
       *names.begin(), spellings, quote_list(entries, kMostNamed, &SentEntry::key));
}

// LeRobot's tensors have a batch in front, which here is of one.
std::vector<size_t> without_batch(std::vector<size_t> shape, size_t rank) {
  if (shape.size() == rank + 1 && shape.front() == 1) shape.erase(shape.begin());
  return shape;
}

bool is_rgb_shape(const std::vector<size_t>& shape) {
  return shape.size() == 3 && (shape[0] == 3 || shape[2] == 3);
}

// An image that is for none of the policy's cameras keeps its name, so that the policy refuses it by that.
std::optional<std::string> camera_of(const SentEntry& entry, const PolicyInfo& info) {
  if (entry.name.ends_with("_is_pad")) return std::nullopt;  // a data set's note on its history
  if (entry.name.ends_with("_padding_mask")) {
    if (std::ranges::count(read_numbers(*entry.value, quote(entry.key)).values, 0) == 0) return std::nullopt;
    fail(ErrorKind::kInvalidArgument,
         "{} hides a view. To do without a camera, serve the policy with --cameras.", quote(entry.key));
  }
  if (entry.name.starts_with(kImagesStart)) return entry.name.substr(kImagesStart.size());
  for (const char* ending : {"", "_image"}) {
    for (const PolicyCamera& camera : info.cameras) {
      if (entry.name == camera.name + ending) return camera.name;
    }
  }
  const std::optional<std::vector<size_t>> shape = claimed_shape(*entry.value);
  return shape && is_rgb_shape(without_batch(*shape, 3)) ? std::optional(entry.name) : std::nullopt;
}

std::string_view read_sent_task(const SentEntry& entry) {
  const auto* batch = entry.value->as<Packed::List>();
  const Packed& value = batch != nullptr && batch->items.size() == 1 ? batch->items.front() : *entry.value;
  const std::optional<std::string_view> task = text_of(value);
  if (!task) {
    fail(ErrorKind::kInvalidArgument, "{} is {}, and must be one text", quote(entry.key),
         is_packed_array(value) ? "an array" : value.kind());
  }
  if (const auto bad = find_invalid_utf8(*task))
    fail(ErrorKind::kInvalidArgument, "{} is not UTF-8 at byte {}", quote(entry.key), *bad);
  return *task;
}

std::vector<float> read_sent_state(const SentEntry& entry, const PolicyInfo& info) {
  Numbers state = read_numbers(*entry.value, quote(entry.key));
  if (without_batch(state.shape, 1).size() != 1) {
    fail(ErrorKind::kInvalidArgument, "{} has the shape {}, and the policy takes a state of [{}]",
         quote(entry.key), describe(state.shape), info.state_size);
  }
  return std::move(state.values);
}

std::vector<float> read_sent_noise(const SentEntry& entry, const PolicyInfo& info) {
  Numbers noise = read_numbers(*entry.value, quote(entry.key));
  if (const std::vector shape = {info.chunk_size, info.noise_size}; without_batch(noise.shape, 2) != shape) {
    fail(ErrorKind::kInvalidArgument, "{} has the shape {}, and the policy takes noise of {}",
         quote(entry.key), describe(noise.shape), triga::describe(shape));
  }
  return std::move(noise.values);
}

uint64_t read_sent_seed(const SentEntry& entry) {
  const Packed& value = without_numpy_scalar(*entry.value);
  const auto* seed = value.as<uint64_t>();
  if (seed == nullptr) {
    fail(ErrorKind::kInvalidArgument, "{} is {}, and must be an integer from 0 up", quote(entry.key),
         is_packed_array(value) ? "an array" : value.kind());
  }
  return *seed;
}

}  // namespace

SentObservation::SentObservation(const Packed& message, const PolicyInfo& info) {
  const auto* map = message.as<Packed::Map>();
  if (map == nullptr)
    fail(ErrorKind::kInvalidArgument, "the observation is {}, and must be a map", message.kind());
  std::vector<SentEntry> entries;
  collect_entries(*map, "", entries);
  if (const SentEntry* tokens = find_entry(entries, {"language.tokens"})) {
    fail(ErrorKind::kInvalidArgument,
         "the observation has {}, so it has been through LeRobot's preprocessor, and its state would be "
         "normalised twice. Use neither of LeRobot's processors.",
         quote(tokens->key));
  }

  state_ = read_sent_state(
      needed_entry(entries, {"state"}, R"("observation.state", "observation/state" or "state")"), info);
  task_ = read_sent_task(needed_entry(entries, {"task", "prompt"}, R"("task" or "prompt")"));
  if (const SentEntry* noise = find_entry(entries, {"noise"})) noise_ = read_sent_noise(*noise, info);
  if (const SentEntry* seed = find_entry(entries, {"seed"})) seed_ = read_sent_seed(*seed);
  for (const SentEntry& entry : entries) {
    if (std::optional<std::string> camera = camera_of(entry, info))
      add_view(std::move(*camera), *entry.value, quote(entry.key));
  }
}

void SentObservation::add_view(std::string camera, const Packed& value, std::string_view what) {
  const PackedArray array = read_array(value, what);
  const std::vector<size_t> shape = without_batch(array.shape, 3);
  if (!is_rgb_shape(shape) || shape[0] == shape[2]) {
    fail(ErrorKind::kInvalidArgument,
         "{} has the shape {}, and must be either [height, width, 3] or [3, height, width]", what,
         describe(array.shape));
  }
  CameraView view{.camera = cameras_.emplace_back(std::move(camera)), .channels_first = shape[0] == 3};
  view.height = shape[view.channels_first ? 1 : 0];
  view.width = shape[view.channels_first ? 2 : 1];
  if (array.kind() == 'f') {
    view.pixels = std::span<const float>(float_pixels_.emplace_back(array.floats()));
  } else if (array.kind() == 'u' && array.item_size() == 1) {
    view.pixels = std::span(reinterpret_cast<const uint8_t*>(array.data.data()), array.data.size());
  } else {
    fail(ErrorKind::kInvalidArgument, "{} has the dtype {}, and pixels must be uint8, or floats from 0 to 1",
         what, quote(array.dtype));
  }
  views_.push_back(view);
}

}  // namespace triga::server
