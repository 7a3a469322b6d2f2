// One reader for each place that a tokenizer can come from.
#pragma once

#include <filesystem>
#include <string_view>

#include "text/tokenizer/parts.h"

namespace triga {
class GgufFile;
}

namespace triga::tokenization {

Parts read_folder(const std::filesystem::path& folder);
// `more_tokens` is a JSON array that goes on from the file's added_tokens.
Parts read_json_file(const std::filesystem::path& path, std::string_view more_tokens = "[]");
Parts read_json(std::string_view text, std::string_view source);
Parts read_gguf(const GgufFile& file);

}  // namespace triga::tokenization
