#pragma once

namespace triga {

struct VisionConfig {};

}  // namespace triga
