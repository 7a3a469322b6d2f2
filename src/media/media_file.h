#pragma once

#include <memory>
#include <string>

#include "base/media_kind.h"
#include "base/tensor.h"

namespace triga {

// An image or a recording as it was given: not decoded, and not yet checked. Copies share the bytes.
struct MediaFile {
  MediaKind kind = MediaKind::kImage;
  std::string name;  // for errors: a path, or a place in a request
  std::shared_ptr<const Storage> storage;
  std::shared_ptr<size_t> request_pixels;  // if set: those that its request has decoded so far
};

}  // namespace triga
