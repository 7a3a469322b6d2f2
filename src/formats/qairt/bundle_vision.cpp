#include "formats/qairt/bundle_vision.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "base/quote_list.h"
#include "formats/limits.h"
#include "formats/qairt/bundle_rope.h"
#include "formats/qairt/graph_entry.h"
#include "formats/towers/vision.h"

namespace triga::qairt {
namespace {

constexpr size_t kUsualWindowPixels = 112;  // of every Qwen2.5-VL

BundleVision read_preprocessing(const JsonSection& metadata) {
  constexpr std::string_view kKey = "vision_preprocessing";
  const JsonSection section = (metadata.has(kKey) ? metadata : metadata.section("genie")).section(kKey);
  const auto required = [&](std::string_view key) {
    if (!section.has(key))
      fail(ErrorKind::kInvalidFile, "{}: {} is missing", section.file(), section.path_of(key));
    return key;
  };
  const auto size = [&](std::string_view key, size_t limit) { return *section.size(required(key), limit); };
  const auto channels = [&](std::string_view key, Interval range) {
    return checked_channels(section.file(), section.path_of(key), *section.numbers(required(key), range),
                            range);
  };
  BundleVision vision{.width = size("image_width", kMaxTileSize),
                      .height = size("image_height", kMaxTileSize),
                      .patch = size("patch_size", kMaxPatchSize),
                      .frames = size("temporal_patch_size", kMaxPatchFrames),
                      .merge = size("spatial_merge_size", kMaxMerge)};
  vision.pixels.resample = Resample::kBicubic;
  vision.pixels.mean = channels("normalize_mean", kPixelMeanRange);
  vision.pixels.deviation = channels("normalize_std", kMultiplierRange);
  if (const size_t side = vision.patch * vision.merge;
      vision.width % side != 0 || vision.height % side != 0) {
    fail(ErrorKind::kInvalidFile,
         "{}: {} has an image of {} x {} pixels, which tokens of {} on a side do not fill", section.file(),
         kKey, vision.width, vision.height, side);
  }
  return vision;
}

// Only config.json states these, and a bundle need not have it.
void read_window_and_theta(const BundleFiles& files, bool has_windows, BundleVision& vision) {
  const JsonSection config =
      open_optional_json(files.folder, "config.json").value_or(JsonSection("{}", files.metadata.file()));
  const JsonSection own = config.section("vision_config");
  vision.rope_theta =
      own.overlaid_with("rope_parameters").number("rope_theta", kThetaRange).value_or(vision.rope_theta);
  if (!has_windows) return;
  vision.window = own.size("window_size", kMaxTileSize).value_or(kUsualWindowPixels);
  if (vision.window < vision.patch * vision.merge) {
    fail(ErrorKind::kInvalidFile,
         "{}: the encoder's windows have {} pixels on a side, fewer than a token's {}", config.file(),
         vision.window, vision.patch * vision.merge);
  }
}

std::optional<Role> encoder_input_role(std::string_view name, const BundleVision& vision) {
  if (name == "pixel_values") return Role::kPixels;
  if (name == "position_ids_cos") return Role::kCos;
  if (name == "position_ids_sin") return Role::kSin;
  if (name == "full_attention_mask") return Role::kMask;
  // Qwen3-VL's encoder has no windows, but takes this too.
  if (name == "window_attention_mask") return vision.window != 0 ? Role::kWindowMask : Role::kMask;
  return std::nullopt;
}

const TensorSpec& required_encoder_input(const GraphEntry& entry, Role role, std::string_view name) {
  if (const TensorSpec* tensor = find_role(entry.graph.inputs, role)) return *tensor;
  fail(ErrorKind::kInvalidFile, "{}: it does not take {}", entry.where, name);
}

void read_encoder_inputs(GraphEntry& entry, const BundleVision& vision, size_t patches) {
  for (TensorSpec& tensor : entry.graph.inputs) {
    const std::optional<Role> role = encoder_input_role(tensor.name, vision);
    if (!role) refuse_unknown_tensor(entry.where, tensor, /*is_output=*/false);
    tensor.role = *role;
    expect_real_values(entry.where, tensor);
    if (*role == Role::kMask || *role == Role::kWindowMask)
      expect_shape(entry.where, tensor, {patches, patches});
  }
  expect_shape(entry.where, required_encoder_input(entry, Role::kPixels, "pixel_values"),
               {patches, 3 * vision.frames * vision.patch * vision.patch});
  const TensorSpec& cos = required_encoder_input(entry, Role::kCos, "position_ids_cos");
  const size_t pairs = cos.shape.back();
  if (pairs % 2 != 0 || pairs > kMaxHeadDim / 2) {
    fail(ErrorKind::kInvalidFile, "{}: position_ids_cos is {} wide, but two axes must share it, up to {}",
         entry.where, pairs, kMaxHeadDim / 2);
  }
  expect_shape(entry.where, cos, {patches, pairs});
  expect_shape(entry.where, required_encoder_input(entry, Role::kSin, "position_ids_sin"), {patches, pairs});
}

// Gives the layers that it has deep rows for.
std::set<size_t> read_encoder_outputs(GraphEntry& entry, size_t tokens, size_t hidden) {
  std::set<size_t> deep_layers;
  bool has_features = false;
  for (TensorSpec& tensor : entry.graph.outputs) {
    const std::optional<size_t> layer = number_between(tensor.name, "deepstack_visual_embeds_", "");
    const bool is_features = tensor.name == "image_features" || tensor.name == "vision_embeddings";
    const bool is_new =
        layer ? deep_layers.insert(*layer).second : is_features && !std::exchange(has_features, true);
    if (!is_new) refuse_unknown_tensor(entry.where, tensor, /*is_output=*/true);
    tensor.role = layer ? Role::kDeepRows : Role::kFeatures;
    tensor.layer = layer.value_or(0);
    expect_real_values(entry.where, tensor);
    expect_shape(entry.where, tensor, {tokens, hidden});
  }
  if (!has_features) fail(ErrorKind::kInvalidFile, "{}: it does not give image_features", entry.where);
  return deep_layers;
}

void check_deep_layers(std::string_view where, const std::set<size_t>& given, const Bundle& bundle) {
  std::set<size_t> taken;
  for (const Binary& shard : bundle.shards) {
    for (const TensorSpec& tensor : shard.graphs.front().inputs) {
      if (tensor.role == Role::kDeepRows) taken.insert(tensor.layer);
    }
  }
  if (given != taken || (!given.empty() && *given.rbegin() >= given.size())) {
    fail(ErrorKind::kInvalidFile,
         "{}: it gives {} deepstack_visual_embeds and the text model takes {}. They must be the same, from 0 "
         "on.",
         where, given.size(), taken.size());
  }
}

}  // namespace

bool is_encoder_entry(const JsonSection& model_files, std::string_view key) {
  return key.starts_with("vision_encoder") || model_files.section(key).section("inputs").has("pixel_values");
}

void read_bundle_vision(const BundleFiles& files, std::span<const std::string_view> keys, Bundle& bundle) {
  const std::string& file = files.metadata.file();
  if (keys.size() != 1)
    fail(ErrorKind::kUnsupported, "{}: Triga runs an encoder of one graph, and model_files has {}", file,
         quote_list(keys, 4));
  if (!bundle.embeddings)
    fail(ErrorKind::kUnsupported, "{}: the first shard takes token ids, so an image has no way in", file);
  RopeAxes rope = read_rope_axes(files, bundle.rope.rotary_dim / 2);
  BundleVision vision = read_preprocessing(files.metadata);
  read_window_and_theta(files, /*has_windows=*/!rope.take_turns, vision);

  const std::string_view key = keys.front();
  GraphEntry entry = read_graph_entry(files.metadata.section("model_files"), key);
  const size_t patches = (vision.width / vision.patch) * (vision.height / vision.patch);
  checked_size(file, "the number of patches in an image", static_cast<int64_t>(patches), kMaxPatches);
  read_encoder_inputs(entry, vision, patches);
  const std::set<size_t> deep_layers =
      read_encoder_outputs(entry, patches / (vision.merge * vision.merge), bundle.config.hidden_size);
  check_deep_layers(entry.where, deep_layers, bundle);
  vision.binary = {bundle_file(files.folder, key.ends_with(".bin") ? key : "vision_encoder.bin", file),
                   {std::move(entry.graph)}};

  bundle.vision = std::move(vision);
  bundle.rope.axes = std::move(rope.axes);
  bundle.config.media = MediaUse{.deep_layers = deep_layers.size()};
}

}  // namespace triga::qairt
