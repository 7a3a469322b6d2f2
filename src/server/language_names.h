#pragma once

#include <string_view>

namespace triga::server {

// As OpenAI's API names Whisper's languages: "english" for "en". Any other code stands for itself.
std::string_view language_name(std::string_view code);

}  // namespace triga::server
