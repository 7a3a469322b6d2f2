// What differs between vision towers in how their files are read. Each has a file here, and rows in
// vision.cpp.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "formats/config_rules.h"
#include "formats/json_section.h"
#include "formats/tower.h"

namespace triga {

constexpr Interval kPixelMeanRange{-1e6, 1e6};

// As Wrapper::read.
void read_smolvlm_folder(const std::filesystem::path& folder, const JsonSection& config, ModelConfig& text,
                         Tower& tower);
void read_gemma3_vision_folder(const std::filesystem::path& folder, const JsonSection& config,
                               ModelConfig& text, Tower& tower);
void read_qwen3_vision_folder(const std::filesystem::path& folder, const JsonSection& config,
                              ModelConfig& text, Tower& tower);

// SigLIP's keys in a vision_config. `usual` holds where it is silent.
VisionConfig read_siglip(const JsonSection& section, VisionConfig usual);

// One value for all of red, green and blue, or one for each.
std::array<float, 3> checked_channels(std::string_view file, std::string_view key,
                                      std::span<const float> values, Interval range);

// Throws if sizes that are each in range do not fit together.
void check_vision(std::string_view file, const VisionConfig& vision);

// The whole number whose square is `value`, which is under `key`.
size_t checked_root(std::string_view file, std::string_view key, size_t value);

}  // namespace triga
