#pragma once

#include <string_view>

namespace triga {

enum class MediaKind { kImage, kAudio };

// The stage of a model that encodes it.
constexpr std::string_view stage_name(MediaKind kind) {
  return kind == MediaKind::kImage ? "vision" : "audio";
}

// The stage that predicts tokens, which is all of a model without an encoder.
inline constexpr std::string_view kTextStage = "text";

}  // namespace triga
