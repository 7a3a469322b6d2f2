#include "formats/towers/mmproj.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/gguf_names.h"
#include "base/log.h"
#include "base/spelling.h"
#include "formats/limits.h"
#include "formats/towers/vision.h"
#include "platform/files.h"

namespace triga {
namespace {

// The encoder that a text model may have.
struct Projector {
  std::string_view model_type;
  std::string_view token;  // set if only the models of that type with this in their vocabulary have one
  std::string_view name;   // clip.projector_type
  void (*read)(const MmprojFiles& files, VisionConfig vision, ModelConfig& text, Tower& tower);
};

constexpr auto kProjectors = std::to_array<Projector>({
    {"llama", "<fake_token_around_image>", "idefics3", read_smolvlm_mmproj},
    {"gemma3_text", "", "gemma3", read_gemma3_mmproj},
    {"qwen3_vl_text", "", "qwen3vl_merger", read_qwen3_mmproj},
    {"qwen3_vl_moe_text", "", "qwen3vl_merger", read_qwen3_mmproj},
    {"qwen3_5_text", "", "qwen3vl_merger", read_qwen3_mmproj},
});

const Projector* projector_for(const GgufFile& model, const ModelConfig& text) {
  const auto found = std::ranges::find(kProjectors, text.architecture, &Projector::model_type);
  if (found == kProjectors.end() || (!found->token.empty() && !has_token(model, found->token)))
    return nullptr;
  return &*found;
}

void check_projector_type(const GgufFile& mmproj, const GgufFile& model, const Projector& projector) {
  if (!holds_only_an_encoder(mmproj))
    fail(ErrorKind::kInvalidFile, "{} is no mmproj file: it holds no encoder", mmproj.name());
  const std::string_view type =
      mmproj.string("clip.projector_type").value_or(mmproj.string("clip.vision.projector_type").value_or(""));
  if (type != projector.name) {
    fail(ErrorKind::kUnsupported, "{} is not the encoder of {}: its projector is {}, not {}", mmproj.name(),
         model.name(), quote(type), projector.name);
  }
  if (mmproj.boolean("clip.use_gelu") != true || mmproj.boolean("clip.use_silu") == true)
    fail(ErrorKind::kUnsupported, "{}: Triga runs this encoder only with clip.use_gelu", mmproj.name());
}

VisionConfig read_clip_keys(const GgufFile& mmproj, GgufKeys& keys) {
  constexpr std::string_view kEpsilon = "attention.layer_norm_epsilon";
  const auto channels = [&](std::string_view key, Interval range) {
    const std::string name = fmt::format("clip.vision.{}", key);
    keys.ignore(key);
    return checked_channels(mmproj.name(), name, keys.required(key, mmproj.numbers(name)), range);
  };
  keys.ignore("projector_type");
  return {
      .hidden = keys.size("embedding_length", kMaxHiddenSize),
      .inner = keys.size("feed_forward_length", kMaxIntermediateSize),
      .heads = keys.size("attention.head_count", kMaxHeads),
      .layers = keys.blocks(),
      .epsilon = static_cast<float>(keys.required(kEpsilon, keys.number(kEpsilon, kEpsilonRange))),
      .patch = keys.size("patch_size", kMaxPatchSize),
      .image_size = keys.size("image_size", kMaxTileSize),
      .pixels = {.mean = channels("image_mean", kPixelMeanRange),
                 .deviation = channels("image_std", kMultiplierRange)},
  };
}

// Changes nothing if it throws.
void read_mmproj(const GgufFile& mmproj, const GgufFile& model, const Projector& projector,
                 Checkpoint& checkpoint) {
  check_projector_type(mmproj, model, projector);
  GgufKeys keys(mmproj, "clip.vision");
  ModelConfig text = checkpoint.config;
  if (const size_t width = keys.size("projection_dim", kMaxHiddenSize); width != text.hidden_size) {
    fail(ErrorKind::kInvalidFile, "{} is not the encoder of {}: it makes tokens of {} values, not {}",
         mmproj.name(), model.name(), width, text.hidden_size);
  }
  Tower tower{mmproj.name()};
  projector.read({model, mmproj, keys}, read_clip_keys(mmproj, keys), text, tower);
  keys.refuse_unused();
  checkpoint.config = std::move(text);
  checkpoint.tower = std::make_shared<Tower>(std::move(tower));
}

MmprojCandidates candidates_beside(const GgufFile& model) {
  std::error_code unlisted;  // then there are none
  const std::string path =
      std::filesystem::absolute(model.name(), unlisted).lexically_normal().generic_string();
  std::vector<std::string> paths;
  for (const std::string_view folder : mmproj_folders(path)) {
    for (std::filesystem::directory_iterator entry(folder, unlisted), end; !unlisted && entry != end;
         entry.increment(unlisted)) {
      if (const std::string name = entry->path().filename().string(); !name.starts_with('.'))
        paths.push_back(std::string(folder) + name);
    }
  }
  return find_mmproj_candidates(path, paths);
}

// Two tunings of one model have encoders of the same shape, so that a file fits does not make it the right
// one.
void read_candidate(const std::string& path, MmprojCandidates::Evidence evidence, const GgufFile& model,
                    const Projector& projector, Checkpoint& checkpoint) {
  using Evidence = MmprojCandidates::Evidence;
  const GgufFile mmproj = GgufFile::open(path);
  const auto title = [](const GgufFile& file) { return to_lower(file.string("general.name").value_or("")); };
  const bool is_certain =
      evidence == Evidence::kSameName || (!title(model).empty() && title(model) == title(mmproj));
  if (!is_certain && evidence != Evidence::kOnlyModel) {
    fail(ErrorKind::kInvalidArgument,
         "{} may be the encoder of another model in that folder, so it was not loaded", path);
  }
  read_mmproj(mmproj, model, projector, checkpoint);
  if (!is_certain) {
    log_warning(
        "taking {} for the encoder of {}, the only model beside it, though their names do not match. Give "
        "it or \"none\" as mmproj to settle that.",
        path, model.name());
  }
}

// Empty if one was read.
std::string read_mmproj_beside(const GgufFile& model, const Projector& projector, Checkpoint& checkpoint) {
  const MmprojCandidates found = candidates_beside(model);
  std::string failure;
  for (const std::string& path : found.paths) {
    try {
      read_candidate(path, found.evidence, model, projector, checkpoint);
      return {};
    } catch (const Error& error) {
      if (failure.empty()) failure = error.what();
    }
  }
  if (failure.ends_with('.')) failure.pop_back();
  if (failure.empty()) failure = fmt::format("{} has no mmproj file beside it", model.name());
  return fmt::format(
      "{}. Get the model's own mmproj file, such as {}, from the repository that it came from. Put it "
      "beside the model or give it as mmproj; if the model is in the store, pull it again. Some sizes of a "
      "family have none.",
      failure, usual_mmproj_name(std::filesystem::path(model.name()).filename().string()));
}

}  // namespace

void add_mmproj(const GgufFile& model, const std::string& choice, Checkpoint& checkpoint) {
  const Projector* projector = projector_for(model, checkpoint.config);
  if (!choice.empty() && choice != kNoTower) {
    if (projector == nullptr) {
      fail(ErrorKind::kUnsupported,
           "the mmproj file {} was given, but {} is no model whose encoder Triga runs. It runs those of "
           "SmolVLM, "
           "Gemma 3, Qwen3-VL and Qwen3.5.",
           quote(choice), model.name());
    }
    read_mmproj(GgufFile::open(expand_user(choice)), model, *projector, checkpoint);
  } else if (projector != nullptr) {
    checkpoint.why_no_tower =
        choice.empty() ? read_mmproj_beside(model, *projector, checkpoint)
                       : fmt::format("mmproj is {}, so its encoder was not loaded", quote(kNoTower));
  }
}

}  // namespace triga
