// SmolVLM and SmolVLM2, which are Idefics3 under two names.
#include "base/arithmetic.h"
#include "formats/limits.h"
#include "formats/towers/image_processor.h"
#include "formats/towers/vision.h"

namespace triga {
namespace {

constexpr size_t kIdeficsTile = 364;
constexpr size_t kIdeficsTilesASide = 4;
constexpr auto kSmolVlmGgufModules = std::to_array<Renaming>({{"mm.model.fc.", "projection."}});

void finish_smolvlm(std::string_view file, VisionConfig vision, ModelConfig& text, Tower& tower) {
  check_vision(file, vision);
  if (const SmolVlmConfig& own = std::get<SmolVlmConfig>(vision.family); own.splits) {
    const size_t tiles = ceil_div(std::min(own.longest_edge, SmolVlmConfig::kMaxEdge), vision.image_size);
    checked_size(tower.name, "the number of tiles along an image's longest edge", static_cast<int64_t>(tiles),
                 kMaxTilesASide);
  }
  text.media = MediaUse{};
  tower.config = std::move(vision);
}

}  // namespace

VisionConfig read_smolvlm_encoder(const JsonSection& config) {
  VisionConfig vision =
      read_siglip(config.section("vision_config"),
                  {.hidden = 1152, .inner = 3072, .heads = 16, .layers = 12, .patch = 32, .image_size = 224});
  vision.merge = config.size("scale_factor", kMaxMerge).value_or(2);
  return vision;
}

void read_smolvlm_folder(const std::filesystem::path& folder, const JsonSection& config, ModelConfig& text,
                         Tower& tower) {
  VisionConfig vision = read_smolvlm_encoder(config);
  const auto [processor, image] =
      open_processor_files(folder, {"Idefics3ImageProcessor", "SmolVLMImageProcessor"});
  vision.pixels = read_pixel_config(image, {.resample = Resample::kLanczos});
  vision.family = SmolVlmConfig{
      .longest_edge = read_size_section(image, "size", {"longest_edge"})
                          .size("longest_edge", kMaxResizedPixels)
                          .value_or(kIdeficsTilesASide * kIdeficsTile),
      .splits = is_switched_on(image, "do_image_splitting"),
  };
  finish_smolvlm(config.file(), vision, text, tower);
  expect_setting(read_size_section(image, "max_image_size", {"longest_edge"}), "longest_edge", kIdeficsTile,
                 vision.image_size);
  expect_setting(processor, "image_seq_len", 169, vision.tokens());
}

void read_smolvlm_mmproj(const MmprojFiles& files, VisionConfig vision, ModelConfig& text, Tower& tower) {
  vision.merge = files.keys.size("projector.scale_factor", kMaxMerge);
  vision.pixels.resample = Resample::kLanczos;
  // Early converters left the length out.
  vision.family =
      SmolVlmConfig{.longest_edge = files.keys.optional_size("preproc_image_size", kMaxResizedPixels)
                                        .value_or(kIdeficsTilesASide * vision.image_size)};
  key_siglip_tensors(files.mmproj, vision, kSmolVlmGgufModules, tower);
  finish_smolvlm(tower.name, std::move(vision), text, tower);
}

}  // namespace triga
