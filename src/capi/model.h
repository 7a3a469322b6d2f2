#pragma once

#include <memory>

#include "engine/engine_thread.h"
#include "triga/triga.h"

namespace triga::capi {

// Hold it only while planning and submitting: a model that is closed ends its requests when the last lets go.
std::shared_ptr<EngineThread> engine_of(triga_model model);

}  // namespace triga::capi
