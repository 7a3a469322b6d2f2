// One reader for each place that a tokenizer can come from.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "text/tokenizer/parts.h"

namespace triga {
class GgufFile;
}

namespace triga::tokenization {

Parts read_folder(const std::filesystem::path& folder);
// Frees `text` as soon as it is parsed, before the tables take their memory.
Parts read_json(std::string text, std::string_view source);
Parts read_gguf(const GgufFile& file);

}  // namespace triga::tokenization
