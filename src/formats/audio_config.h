#pragma once

namespace triga {

struct AudioConfig {};

}  // namespace triga
