// A bundle's encoder of images.
#pragma once

#include <memory>

#include "devices/qairt/npu.h"
#include "engine/media_encoder.h"
#include "formats/qairt/bundle.h"

namespace triga::qairt {

// It needs no NPU.
Processor make_processor(const BundleVision& vision);

// The bundle has vision, whose binary is the one with this index in `npu`. That outlives the result.
std::unique_ptr<MediaEncoder> make_vision_encoder(const Bundle& bundle, Npu& npu, size_t binary);

}  // namespace triga::qairt
