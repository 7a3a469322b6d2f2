#include "formats/tower.h"

namespace triga {

const Wrapper* find_wrapper(std::string_view model_type) {
  for (const auto wrappers : {vision_wrappers(), audio_wrappers()}) {
    for (const Wrapper& wrapper : wrappers) {
      if (wrapper.model_type == model_type) return &wrapper;
    }
  }
  return nullptr;
}

}  // namespace triga
