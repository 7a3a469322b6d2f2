#include "formats/tower.h"

namespace triga {

std::span<const Wrapper> audio_wrappers() { return {}; }

}  // namespace triga
