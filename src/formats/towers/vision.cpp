#include "formats/tower.h"

namespace triga {

std::span<const Wrapper> vision_wrappers() { return {}; }

}  // namespace triga
