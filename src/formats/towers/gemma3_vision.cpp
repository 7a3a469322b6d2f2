// Gemma 3's tower: SigLIP, with its patches averaged into tokens.
#include "base/error.h"
#include "formats/limits.h"
#include "formats/towers/image_processor.h"
#include "formats/towers/vision.h"

namespace triga {
namespace {

constexpr size_t kGemma3Tokens = 256;

// The converter adds 1 to the norm's scale, as to those of the text model.
constexpr auto kGemma3GgufModules = std::to_array<Renaming>({
    {"mm.soft_emb_norm.", "mm_soft_emb_norm."},
    {"mm.input_projection.weight", "mm_input_projection_weight"},
});

std::optional<PanAndScan> read_pan_and_scan(const JsonSection& image) {
  if (image.boolean("do_pan_and_scan") != true) return std::nullopt;
  const PanAndScan usual;
  return PanAndScan{
      .min_crop_size =
          image.size("pan_and_scan_min_crop_size", kMaxResizedPixels).value_or(usual.min_crop_size),
      .max_crops = image.size("pan_and_scan_max_num_crops", kMaxTilesASide).value_or(usual.max_crops),
      .min_ratio = image.number("pan_and_scan_min_ratio_to_activate", {0, 1e6}).value_or(usual.min_ratio),
  };
}

void finish_gemma3_vision(std::string_view file, VisionConfig vision, ModelConfig& text, Tower& tower) {
  check_vision(file, vision);
  text.media = MediaUse{.two_way_tokens = vision.tokens()};
  tower.config = std::move(vision);
}

}  // namespace

void read_gemma3_vision_folder(const std::filesystem::path& folder, const JsonSection& config,
                               ModelConfig& text, Tower& tower) {
  const JsonSection section = config.section("vision_config");
  if (const auto type = section.string("model_type"); type && *type != "siglip_vision_model") {
    fail(ErrorKind::kUnsupported, "{}: {} is {}; Triga runs this model only with siglip_vision_model",
         config.file(), section.path_of("model_type"), quote(*type));
  }
  VisionConfig vision = read_siglip(
      section, {.hidden = 768, .inner = 3072, .heads = 12, .layers = 12, .patch = 16, .image_size = 224});
  constexpr std::string_view kTokens = "mm_tokens_per_image";
  const size_t tokens = config.size(kTokens, kMaxPatches).value_or(kGemma3Tokens);
  vision.merge = vision.patches_a_side() / checked_root(config.file(), kTokens, tokens);
  if (vision.merge == 0 || vision.tokens() != tokens) {
    fail(ErrorKind::kInvalidFile, "{0}: {1} is {2}, which {3} x {3} patches cannot be averaged into",
         config.file(), kTokens, tokens, vision.patches_a_side());
  }

  const auto [processor, image] = open_processor_files(folder, {"Gemma3ImageProcessor"});
  vision.pixels = read_pixel_config(image, {});
  vision.family = Gemma3VisionConfig{.pan_and_scan = read_pan_and_scan(image)};
  const JsonSection size = read_size_section(image, "size", {"height", "width"});
  for (const std::string_view edge : {"height", "width"}) expect_setting(size, edge, 224, vision.image_size);
  expect_setting(processor, "image_seq_length", kGemma3Tokens, tokens);

  // SigLIP's own pooling, which Gemma does not use.
  std::erase_if(tower.tensors, [](const auto& entry) { return entry.first.starts_with("head."); });
  finish_gemma3_vision(config.file(), std::move(vision), text, tower);
}

void read_gemma3_mmproj(const MmprojFiles& files, VisionConfig vision, ModelConfig& text, Tower& tower) {
  vision.merge = files.keys.optional_size("projector.scale_factor", kMaxMerge).value_or(4);
  Gemma3VisionConfig own;
  // It has no embedding, so converters may drop it. The model never sees which token stood there.
  if (!has_token(files.model, own.placeholder)) own.placeholder = "<pad>";
  vision.family = own;
  key_siglip_tensors(files.mmproj, vision, kGemma3GgufModules, tower);
  finish_gemma3_vision(tower.name, std::move(vision), text, tower);
}

}  // namespace triga
