// A model's encoder of images or audio, and how a folder that has one is read.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "formats/audio_config.h"
#include "formats/checkpoint.h"
#include "formats/family.h"
#include "formats/vision_config.h"

namespace triga {

struct Tower {
  std::string name;  // the file or folder, for errors
  std::variant<VisionConfig, AudioConfig> config;
  TensorMap tensors;
};

// A model_type that joins a text model and a tower.
struct Wrapper {
  std::string_view model_type;
  // The text model's, if text_config names none. Empty if a Family answers to `model_type` itself.
  std::string_view text_type;
  std::span<const Renaming> tower_modules;  // the tensors that are the tower's, and their keys in it
  std::span<const Renaming> text_modules;   // where the others' names differ from a plain text model's
  // Gives the tower its config, and the text model its `media` and all else that media changes in it.
  void (*read)(const std::filesystem::path& folder, const JsonSection& config, ModelConfig& text,
               Tower& tower) = nullptr;
};

std::span<const Wrapper> vision_wrappers();
std::span<const Wrapper> audio_wrappers();

// Null if it is none.
const Wrapper* find_wrapper(std::string_view model_type);

}  // namespace triga
