// The tower of Qwen3-VL and Qwen3.5, and the three axes that it gives their text models' RoPE.
#include <algorithm>

#include "base/error.h"
#include "formats/limits.h"
#include "formats/towers/image_processor.h"
#include "formats/towers/vision.h"

namespace triga {
namespace {

constexpr PixelConfig kQwenPixels{.resample = Resample::kBicubic,
                                  .mean = {0.48145466F, 0.4578275F, 0.40821073F},
                                  .deviation = {0.26862954F, 0.26130258F, 0.27577711F}};

constexpr auto kQwenGgufModules = std::to_array<Renaming>({
    {"v.patch_embd.", "patch_embed.proj."},
    {"v.position_embd.", "pos_embed."},
    {"v.post_ln.", "merger.norm."},
    {"mm.0.", "merger.linear_fc1."},
    {"mm.2.", "merger.linear_fc2."},
});

constexpr auto kQwenGgufBlock = std::to_array<Renaming>({
    {"ln1.", "norm1."},
    {"attn_qkv.", "attn.qkv."},
    {"attn_out.", "attn.proj."},
    {"ln2.", "norm2."},
    {"ffn_up.", "mlp.linear_fc1."},
    {"ffn_down.", "mlp.linear_fc2."},
});

constexpr auto kQwenGgufMerger =
    std::to_array<Renaming>({{"norm.", "norm."}, {"fc1.", "linear_fc1."}, {"fc2.", "linear_fc2."}});

void set_rope_axes(std::string_view file, std::string_view key, std::span<const int64_t> sections,
                   ModelConfig& text) {
  if (sections.size() < 3 || std::ranges::min(sections) < 0)
    fail(ErrorKind::kInvalidFile, "{}: {} must count the frequencies for time, height and width", file, key);
  for (LayerConfig& layer : text.layers) layer.rope.axes = axes_in_turns(sections, layer.rope.rotary_dim / 2);
}

void finish_qwen3_vision(std::string_view file, VisionConfig vision, ModelConfig& text, Tower& tower) {
  check_vision(file, vision);
  if (const size_t head_dim = vision.hidden / vision.heads; head_dim % 4 != 0) {
    fail(ErrorKind::kInvalidFile, "{}: the encoder's heads have {} values, and RoPE turns pairs on two axes",
         file, head_dim);
  }
  const Qwen3VisionConfig& own = std::get<Qwen3VisionConfig>(vision.family);
  const size_t patches = ceil_div(std::max(own.min_pixels, own.max_pixels), vision.patch * vision.patch);
  checked_size(tower.name, "the number of patches in the largest image", static_cast<int64_t>(patches),
               kMaxPatches);
  if (own.deep_layers.size() > text.layers.size()) {
    fail(ErrorKind::kUnsupported, "{}: the encoder feeds {} layers of a text model that has {}", file,
         own.deep_layers.size(), text.layers.size());
  }
  text.media = MediaUse{.deep_layers = own.deep_layers.size()};
  tower.config = std::move(vision);
}

std::vector<size_t> read_deep_layers(const JsonSection& section, size_t layers) {
  constexpr std::string_view kKey = "deepstack_visual_indexes";
  std::vector<size_t> deep;
  for (const int64_t layer : section.has(kKey) ? section.integers(kKey) : std::vector<int64_t>{8, 16, 24}) {
    if (layer < 0 || std::cmp_greater_equal(layer, layers) ||
        (!deep.empty() && std::cmp_less_equal(layer, deep.back()))) {
      fail(ErrorKind::kUnsupported, "{}: {} holds {}, but must name some of the {} layers, in order",
           section.file(), section.path_of(kKey), layer, layers);
    }
    deep.push_back(static_cast<size_t>(layer));
  }
  return deep;
}

double read_patch_rope_theta(const JsonSection& section) {
  const JsonSection rope = section.overlaid_with("rope_parameters");
  if (const auto type = rope.string("rope_type"); type && *type != "axial" && *type != "default") {
    fail(ErrorKind::kUnsupported, "{}: the encoder's RoPE type is {}; Triga runs it only with axial",
         section.file(), quote(*type));
  }
  return rope.number("rope_theta", kThetaRange).value_or(Qwen3VisionConfig().rope_theta);
}

void read_folder_axes(const JsonSection& config, std::vector<int64_t> usual, ModelConfig& text) {
  const JsonSection own = config.overlaid_with("text_config");
  const JsonSection rope = own.section(own.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  if (rope.boolean("mrope_interleaved") == false) {
    fail(ErrorKind::kUnsupported, "{}: {} is false; Triga runs this model only with true", rope.file(),
         rope.path_of("mrope_interleaved"));
  }
  constexpr std::string_view kKey = "mrope_section";
  set_rope_axes(rope.file(), rope.path_of(kKey), rope.has(kKey) ? rope.integers(kKey) : std::move(usual),
                text);
}

// Either edge is an area, in pixels. The older keys win.
size_t read_area(const JsonSection& image, std::string_view key, std::string_view edge, size_t usual) {
  const JsonSection size =
      read_size_section(image, "size", {"shortest_edge", "longest_edge", "min_pixels", "max_pixels"});
  if (const std::optional<size_t> pixels = image.size(key, kMaxResizedPixels)) return *pixels;
  if (const std::optional<size_t> pixels = size.size(edge, kMaxResizedPixels)) return *pixels;
  if (image.has("size")) fail(ErrorKind::kInvalidFile, "{}: {} is missing", size.file(), size.path_of(edge));
  return usual;
}

}  // namespace

void read_qwen3_vision_folder(const std::filesystem::path& folder, const JsonSection& config,
                              ModelConfig& text, Tower& tower) {
  const bool is_qwen3_5 = config.string("model_type") == "qwen3_5";
  const JsonSection section = config.section("vision_config");
  VisionConfig vision{
      .hidden = section.size("hidden_size", kMaxHiddenSize).value_or(1152),
      .inner = section.size("intermediate_size", kMaxIntermediateSize).value_or(4304),
      .heads = section.size(section.has("num_heads") ? "num_heads" : "num_attention_heads", kMaxHeads)
                   .value_or(16),
      .layers = section.size(section.has("depth") ? "depth" : "num_hidden_layers", kMaxLayers).value_or(27),
      .patch = section.size("patch_size", kMaxPatchSize).value_or(16),
      .merge = section.size("spatial_merge_size", kMaxMerge).value_or(2),
  };
  if (const auto activation = section.string("hidden_act")) vision.activation = *activation;
  constexpr std::string_view kPositions = "num_position_embeddings";
  vision.image_size = vision.patch * checked_root(config.file(), section.path_of(kPositions),
                                                  section.size(kPositions, kMaxPatches).value_or(2304));

  const JsonSection image = open_processor_files(folder, {"Qwen2VLImageProcessor"}).image;
  vision.pixels = read_pixel_config(image, kQwenPixels);
  const Qwen3VisionConfig own{
      .min_pixels = read_area(image, "min_pixels", "shortest_edge", 56 * 56),
      .max_pixels = read_area(image, "max_pixels", "longest_edge", 28 * 28 * 1280),
      .frames = section.size("temporal_patch_size", kMaxPatchFrames).value_or(2),
      .rope_theta = read_patch_rope_theta(section),
      .deep_layers = is_qwen3_5 ? std::vector<size_t>() : read_deep_layers(section, vision.layers),
  };
  expect_setting(image, "patch_size", 14, vision.patch);
  expect_setting(image, "merge_size", 2, vision.merge);
  expect_setting(image, "temporal_patch_size", 2, own.frames);
  vision.family = own;

  read_folder_axes(config, is_qwen3_5 ? std::vector<int64_t>{11, 11, 10} : std::vector<int64_t>{24, 20, 20},
                   text);
  finish_qwen3_vision(config.file(), std::move(vision), text, tower);
}

void read_qwen3_mmproj(const MmprojFiles& files, VisionConfig vision, ModelConfig& text, Tower& tower) {
  vision.merge = files.keys.optional_size("spatial_merge_size", kMaxMerge).value_or(2);
  vision.pixels.resample = Resample::kBicubic;
  // The converter leaves the range out. These are the least of Qwen's processor and the most of llama.cpp.
  const size_t token_area = vision.patch * vision.merge * vision.patch * vision.merge;
  const auto area = [&](std::string_view key, size_t tokens) {
    return files.keys.optional_size(key, kMaxResizedPixels)
        .value_or(std::min(tokens * token_area, kMaxResizedPixels));
  };
  Qwen3VisionConfig own{.min_pixels = area("image_min_pixels", 64),
                        .max_pixels = area("image_max_pixels", 4096)};

  // A GGUF numbers the mergers by the layers that they read, and a folder from 0.
  std::vector<std::pair<std::string, std::string>> deep_modules;
  const std::vector<bool> is_deep =
      files.keys.block_flags("is_deepstack_layers").value_or(std::vector<bool>());
  for (size_t layer = 0; layer < is_deep.size(); ++layer) {
    if (!is_deep[layer]) continue;
    for (const auto& [from, to] : kQwenGgufMerger) {
      deep_modules.emplace_back(fmt::format("v.deepstack.{}.{}", layer, from),
                                fmt::format("deepstack_merger_list.{}.{}", own.deep_layers.size(), to));
    }
    own.deep_layers.push_back(layer);
  }
  std::vector<Renaming> modules(kQwenGgufModules.begin(), kQwenGgufModules.end());
  for (const auto& [from, to] : deep_modules) modules.push_back({from, to});
  key_mmproj_tensors(files.mmproj, modules, "blocks.", kQwenGgufBlock, tower);

  const std::string prefix = fmt::format("{}.", *files.model.string("general.architecture"));
  const int64_t fed = files.model.integer(prefix + "n_deepstack_layers").value_or(0);
  if (std::cmp_not_equal(fed, own.deep_layers.size())) {
    fail(ErrorKind::kInvalidFile, "{} is not the encoder of {}: it feeds {} of a model's layers, not {}",
         tower.name, files.model.name(), own.deep_layers.size(), fed);
  }
  const std::string sections = prefix + "rope.dimension_sections";
  set_rope_axes(files.model.name(), sections, files.model.integers(sections).value_or(std::vector<int64_t>()),
                text);
  vision.family = std::move(own);
  finish_qwen3_vision(tower.name, std::move(vision), text, tower);
}

}  // namespace triga
