// What the names of GGUF files say, by the conventions of those who publish them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace triga::hub {

bool is_gguf(std::string_view path);

// A vision projector or an importance matrix: a GGUF that is no model.
bool is_gguf_companion(std::string_view path);

// The path without ".gguf", or without "-00002-of-00003.gguf".
std::string_view gguf_stem(std::string_view path);

// Every part of the split that `path` belongs to, in order; or just `path`.
std::vector<std::string> parts_of_gguf(std::string_view path);

// The weight format, in upper case: "Q4_K_M" for "model.q4_k_m.gguf". Empty if the path names none.
std::string gguf_format_tag(std::string_view path);

}  // namespace triga::hub
