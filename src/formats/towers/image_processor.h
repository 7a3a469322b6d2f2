// A folder's preprocessor_config.json and processor_config.json, read as transformers reads them.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "formats/json_section.h"
#include "formats/vision_config.h"

namespace triga {

struct ProcessorFiles {
  JsonSection processor;  // for the text around an image; empty if there is no such file
  JsonSection image;      // the image processor's settings, from whichever file has them
};

// `types`: how the names of the image processors that this model may have start.
ProcessorFiles open_processor_files(const std::filesystem::path& folder,
                                    std::initializer_list<std::string_view> types);

// For a step that is on by default. Null turns it off, as false does.
bool is_switched_on(const JsonSection& image, std::string_view key);

// The settings that all image processors have. `usual` holds where they are silent.
PixelConfig read_pixel_config(const JsonSection& image, PixelConfig usual);

// The object under `key`, which may have no keys but `known`.
JsonSection read_size_section(const JsonSection& image, std::string_view key,
                              std::initializer_list<std::string_view> known);

// Throws unless the processor's `key`, or `usual` in its absence, is what the encoder needs.
void expect_setting(const JsonSection& section, std::string_view key, size_t usual, size_t needed);

}  // namespace triga
