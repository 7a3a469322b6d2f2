// The JSON of the routes that run no model.
#pragma once

#include <span>
#include <string>

#include "engine/engine_thread.h"
#include "server/api_request.h"
#include "server/model_catalog.h"
#include "server/model_inputs.h"

namespace triga::server {

std::string model_reply(const ModelSource& model, const ModelInputs& inputs);
std::string model_list_reply(std::span<const ModelSource> models, const ModelInputs& inputs);

// For the tasks that render, tokenize and detokenize, in vLLM's shapes.
std::string token_reply(const ApiRequest& request, const EngineThread& engine);

}  // namespace triga::server
