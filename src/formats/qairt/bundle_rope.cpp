#include "formats/qairt/bundle_rope.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "formats/folder_rope.h"
#include "formats/limits.h"

namespace triga::qairt {
namespace {

constexpr std::string_view kAxesInRuns = "qwen2vl-mrope";
constexpr std::string_view kAxesInTurns = "qwen3vl-mrope";

// Genie's config has no key for it, and Qualcomm's reader takes Phi-3.5's.
constexpr double kUsualLongRopeContext = 131'072;

JsonSection positional_encoding(const BundleFiles& files) {
  return files.dialog.section("engine").section("model").section("positional-encoding");
}

std::string_view scaling_type(const JsonSection& scaling) {
  return scaling.string("rope-type").value_or(scaling.string("type").value_or("default"));
}

double required_rope_number(const JsonSection& scaling, std::string_view key, Interval range) {
  if (const std::optional<double> value = scaling.number(key, range)) return *value;
  fail(ErrorKind::kInvalidFile, "{}: {} is missing", scaling.file(), scaling.path_of(key));
}

size_t read_original_context(const JsonSection& scaling) {
  return static_cast<size_t>(
      required_rope_number(scaling, "original-max-position-embeddings", {2, kMaxContextLength}));
}

void read_genie_llama3(const JsonSection& scaling, RopeConfig& rope) {
  rope.scaling = RopeConfig::Scaling::kLlama3;
  rope.factor = required_rope_number(scaling, "factor", kRopeFactorRange);
  rope.low_freq_factor = required_rope_number(scaling, "low-freq-factor", kRopeTuningRange);
  rope.high_freq_factor = required_rope_number(
      scaling, "high-freq-factor", {rope.low_freq_factor + kRopeTuningRange.low, kRopeTuningRange.high});
  rope.original_context = read_original_context(scaling);
}

void read_genie_long_rope(const JsonSection& scaling, RopeConfig& rope) {
  const auto read_factors = [&](std::string_view key) {
    std::vector<float> factors = scaling.numbers(key, kRopeTuningRange).value_or(std::vector<float>());
    if (factors.size() != rope.rotary_dim / 2) {
      fail(ErrorKind::kInvalidFile, "{}: {} has {} values, but position_ids_cos is {} wide", scaling.file(),
           scaling.path_of(key), factors.size(), rope.rotary_dim / 2);
    }
    return factors;
  };
  rope.scaling = RopeConfig::Scaling::kLongRope;
  rope.long_divisors = read_factors("long-factor");
  rope.frequency_divisors = read_factors(scaling.has("short-factor") ? "short-factor" : "long-factor");
  rope.original_context = read_original_context(scaling);
  const auto original = static_cast<double>(rope.original_context);
  rope.attention_factor = long_rope_attention_factor(
      scaling.number("factor", kRopeTuningRange).value_or(kUsualLongRopeContext / original), original);
}

void read_genie_scaling(const JsonSection& scaling, size_t head_dim, RopeConfig& rope) {
  const std::string_view type = scaling_type(scaling);
  if (type == "llama3") {
    read_genie_llama3(scaling, rope);
  } else if (type == "longrope") {
    read_genie_long_rope(scaling, rope);
  } else if (type == "partial") {
    const double share = scaling.number("rope-fraction", {0, 1}).value_or(1);
    rope.rotary_dim = static_cast<size_t>(share * static_cast<double>(head_dim)) / 2 * 2;
    rope.attention_factor = scaling.number("scale", kRopeTuningRange).value_or(1);
  } else if (type != "default" && type != kAxesInRuns && type != kAxesInTurns) {
    fail(ErrorKind::kUnsupported,
         "{}: the RoPE type {} is not one that Triga runs. It runs: default, llama3, longrope, partial, {}, "
         "{}.",
         scaling.file(), quote(type), kAxesInRuns, kAxesInTurns);
  }
}

// The text model's part of config.json, if the bundle has that.
std::optional<JsonSection> open_text_config(const BundleFiles& files) {
  const std::optional<JsonSection> file = open_optional_json(files.folder, "config.json");
  return file ? std::optional(file->overlaid_with("text_config")) : std::nullopt;
}

JsonSection rope_parameters(const JsonSection& config) {
  return config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
}

RopeConfig read_config_rope(const JsonSection& config, const DecoderSizes& sizes, size_t context) {
  const JsonSection parameters = rope_parameters(config);
  if (parameters.string("type") == "mrope") {  // Qwen2.5-VL's word for the default, with axes
    const double outer = config.number("rope_theta", kThetaRange).value_or(RopeConfig().theta);
    return {.theta = parameters.number("rope_theta", kThetaRange).value_or(outer),
            .rotary_dim = sizes.head_dim};
  }
  return read_rope(config, {.rotary_share = 1, .has_axes = true}, kFullAttention, sizes.head_dim,
                   config.size("max_position_embeddings", kMaxContextLength).value_or(context));
}

// The exporter states half of a head, even where less of it turns.
void check_stated_pairs(const JsonSection& section, std::string_view key, const DecoderSizes& sizes) {
  const size_t stated = section.size(key, kMaxHeadDim).value_or(sizes.rope_pairs);
  if (stated != sizes.rope_pairs && stated != sizes.head_dim / 2) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, but position_ids_cos in {} is {} wide", section.file(),
         section.path_of(key), stated, kMetadataFile, sizes.rope_pairs);
  }
}

RopeAxes share_out_axes(const JsonSection& section, std::string_view key, bool take_turns, size_t pairs) {
  std::vector<int64_t> counts = section.integers(key);
  if (!section.has(key))
    counts = take_turns ? std::vector<int64_t>{24, 20, 20} : std::vector<int64_t>{16, 24, 24};
  if (counts.size() != 3 || std::ranges::min(counts) < 0 ||
      std::cmp_not_equal(counts[0] + counts[1] + counts[2], pairs)) {
    fail(ErrorKind::kInvalidFile, "{}: {} must share out {} frequencies among time, height and width",
         section.file(), section.path_of(key), pairs);
  }
  if (take_turns) return {true, axes_in_turns(counts, pairs)};
  RopeAxes out;
  for (uint8_t axis = 0; axis < 3; ++axis) out.axes.insert(out.axes.end(), counts[axis], axis);
  return out;
}

}  // namespace

RopeConfig read_bundle_rope(const BundleFiles& files, const DecoderSizes& sizes, size_t context) {
  const JsonSection encoding = positional_encoding(files);
  const JsonSection backend = files.dialog.section("engine").section("backend").section("QnnHtp");
  if (const std::string_view type = encoding.string("type").value_or("rope"); type != "rope") {
    fail(ErrorKind::kUnsupported, "{}: {} is {}; Triga runs only rope", encoding.file(),
         encoding.path_of("type"), quote(type));
  }
  if (sizes.rope_pairs == 0)
    fail(ErrorKind::kUnsupported, "{}: no graph takes position_ids_cos", files.metadata.file());
  if (2 * sizes.rope_pairs > sizes.head_dim) {
    fail(ErrorKind::kInvalidFile, "{}: position_ids_cos is {} wide, more than half of a head of {}",
         files.metadata.file(), sizes.rope_pairs, sizes.head_dim);
  }
  check_stated_pairs(encoding, "rope-dim", sizes);
  check_stated_pairs(backend, "pos-id-dim", sizes);

  RopeConfig rope{.rotary_dim = 2 * sizes.rope_pairs};
  std::optional<double> theta = encoding.number("rope-theta", kThetaRange);
  if (!theta) theta = backend.number("rope-theta", kThetaRange);
  std::string source = encoding.file();
  // Of a text model's scalings, the exporter copies only llama3 into Genie's config.
  if (encoding.has("rope-scaling")) {
    read_genie_scaling(encoding.section("rope-scaling"), sizes.head_dim, rope);
  } else if (const std::optional<JsonSection> config = open_text_config(files)) {
    rope = read_config_rope(*config, sizes, context);
    source = config->file();
    if (!theta && (config->has("rope_theta") || config->has("rope_parameters"))) theta = rope.theta;
  }
  if (!theta)
    fail(ErrorKind::kInvalidFile, "{}: {} is missing", encoding.file(), encoding.path_of("rope-theta"));
  rope.theta = *theta;
  if (rope.rotary_dim != 2 * sizes.rope_pairs) {
    fail(ErrorKind::kInvalidFile,
         "{} has RoPE turn {} values of a head, but position_ids_cos in {} is for {}", source,
         rope.rotary_dim, kMetadataFile, 2 * sizes.rope_pairs);
  }
  // One set serves for good, as in choose_long_rope. It is the one that the exporter calibrates with.
  if (rope.scaling == RopeConfig::Scaling::kLongRope && context > rope.original_context)
    rope.frequency_divisors = rope.long_divisors;
  return rope;
}

RopeAxes read_rope_axes(const BundleFiles& files, size_t pairs) {
  const JsonSection scaling = positional_encoding(files).section("rope-scaling");
  if (const std::string_view type = scaling_type(scaling); type == kAxesInRuns || type == kAxesInTurns)
    return share_out_axes(scaling, "mrope-section", type == kAxesInTurns, pairs);
  if (const std::optional<JsonSection> config = open_text_config(files)) {
    if (const JsonSection parameters = rope_parameters(*config); parameters.has("mrope_section"))
      return share_out_axes(parameters, "mrope_section", parameters.boolean("mrope_interleaved") == true,
                            pairs);
  }
  fail(ErrorKind::kUnsupported,
       "{}: {} is neither {} nor {}, and Triga runs the encoders of Qwen2.5-VL and Qwen3-VL alone",
       scaling.file(), scaling.path_of("rope-type"), kAxesInRuns, kAxesInTurns);
}

}  // namespace triga::qairt
