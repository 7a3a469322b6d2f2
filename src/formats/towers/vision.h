// What differs between vision towers in how their files are read. Each has a file here, and rows in
// vision.cpp and mmproj.cpp.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "formats/config_rules.h"
#include "formats/gguf_keys.h"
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

// An mmproj file, and the text model's GGUF.
struct MmprojFiles {
  const GgufFile& model;
  const GgufFile& mmproj;
  GgufKeys& keys;  // those under "clip.vision"
};

// Each completes `vision`, which has what all mmproj files state, and then does as Wrapper::read does.
void read_smolvlm_mmproj(const MmprojFiles& files, VisionConfig vision, ModelConfig& text, Tower& tower);
void read_gemma3_mmproj(const MmprojFiles& files, VisionConfig vision, ModelConfig& text, Tower& tower);
void read_qwen3_mmproj(const MmprojFiles& files, VisionConfig vision, ModelConfig& text, Tower& tower);

bool has_token(const GgufFile& model, std::string_view token);

// Gives the tower the file's tensors, under the keys that a folder's would have. The keys of block N start
// with `blocks`, N and a dot.
void key_mmproj_tensors(const GgufFile& mmproj, std::span<const Renaming> modules, std::string_view blocks,
                        std::span<const Renaming> block_modules, Tower& tower);
// The same for SigLIP, with the projector's `modules`.
void key_siglip_tensors(const GgufFile& mmproj, const VisionConfig& vision, std::span<const Renaming> modules,
                        Tower& tower);

// SigLIP's keys in a vision_config. `usual` holds where it is silent.
VisionConfig read_siglip(const JsonSection& section, VisionConfig usual);

// The sizes in the whole of a SmolVLM's config.json.
VisionConfig read_smolvlm_encoder(const JsonSection& config);

// One value for all of red, green and blue, or one for each.
std::array<float, 3> checked_channels(std::string_view file, std::string_view key,
                                      std::span<const float> values, Interval range);

// Throws if sizes that are each in range do not fit together.
void check_vision(std::string_view file, const VisionConfig& vision);

// The whole number whose square is `value`, which is under `key`.
size_t checked_root(std::string_view file, std::string_view key, size_t value);

}  // namespace triga
