#include "server/lookup_replies.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "engine/model.h"
#include "server/reply_format.h"

namespace triga::server {
namespace {

Json model_json(const ModelSource& model, const ModelInputs& inputs) {
  return {{"id", model.name},
          {"object", "model"},
          {"created", model.created},
          {"owned_by", "triga"},
          {"inputs", inputs.of(model)}};
}

Json tokenize_json(const ApiRequest& request, const EngineThread& engine) {
  const std::vector<TokenId> ids = engine.planner().tokenize(request.prompts.front());
  Json texts;
  if (request.reply.token_strings) {
    texts = Json::array();
    for (const TokenId id : ids) texts.push_back(token_text(engine.planner().tokenizer().token_bytes(id)));
  }
  return {{"count", ids.size()},
          {"max_model_len", engine.args().options.max_model_len},
          {"tokens", ids},
          {"token_strs", std::move(texts)}};
}

Json detokenize_json(const std::vector<TokenId>& ids, const EngineThread& engine) {
  engine.args().model->check_token_ids(ids);
  return {{"prompt", engine.planner().tokenizer().decode(ids, /*keep_special=*/true)}};
}

}  // namespace

std::string model_reply(const ModelSource& model, const ModelInputs& inputs) {
  return dump_json(model_json(model, inputs));
}

std::string model_list_reply(std::span<const ModelSource> models, const ModelInputs& inputs) {
  Json data = Json::array();
  for (const ModelSource& model : models) data.push_back(model_json(model, inputs));
  return dump_json({{"object", "list"}, {"data", std::move(data)}});
}

std::string token_reply(const ApiRequest& request, const EngineThread& engine) {
  if (request.task == Task::kTokenize) return dump_json(tokenize_json(request, engine));
  if (request.task == Task::kDetokenize) {
    return dump_json(detokenize_json(std::get<std::vector<TokenId>>(request.prompts.front()), engine));
  }
  Json rendered = Json::array();
  for (const PromptForm& prompt : request.prompts) {
    rendered.push_back({{"token_ids", engine.planner().tokenize(prompt)}});
  }
  return dump_json(request.task == Task::kRenderChat ? rendered.front() : rendered);
}

}  // namespace triga::server
