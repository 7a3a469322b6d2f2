#include "capi/model.h"

#include <utility>

#include "capi/arguments.h"
#include "capi/devices.h"
#include "capi/handles.h"
#include "capi/options.h"
#include "capi/request.h"
#include "capi/store.h"
#include "engine/model.h"
#include "engine/model_loading.h"
#include "engine/prompt_form.h"

namespace triga::capi {
namespace {

using Models = Handles<EngineThread>;

}  // namespace

std::shared_ptr<EngineThread> engine_of(triga_model model) { return Models::find(model.id, "model"); }

}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

triga_status triga_load_model(triga_string name, const triga_model_options* options, triga_model* model) {
  return guarded([&] {
    auto& result = result_in(model, "model");
    const triga_model_options given = read_struct_or_defaults(options, "options");
    refuse_policy_options(given);
    EngineArgs args{read_options(name, given)};
    // Every refusal that needs no files comes before a download.
    const std::optional<DeviceChoice> devices = choose_devices_for(args.options);
    const hub::PullOptions pull =
        pull_options(args.options.model, {given.on_progress, given.progress_context});
    args.options.model = hub::resolve_model(args.options.model, pull).string();
    args.model = load_model(args.options, devices);
    result.id = Models::open(std::make_shared<EngineThread>(args));
  });
}

triga_status triga_close_model(triga_model model) {
  return guarded_close([&] { release(Models::take(model.id)); });
}

triga_status triga_get_model_info(triga_model model, const triga_model_info** info) {
  return guarded([&] {
    auto& result = result_in(info, "info");
    const auto engine = engine_of(model);
    const LLMOptions& options = engine->args().options;
    Model& loaded = *engine->args().model;
    const bool embeds = loaded.config().pooling.has_value();
    const std::vector<DeviceInfo> devices = loaded.devices();
    Returned returned;
    result = returned.hand_over(
        returned.keep(triga_model_info{.struct_size = sizeof(triga_model_info),
                                       .path = returned.string(loaded.path().string()),
                                       .weights = returned.string(loaded.describe_weights()),
                                       .vocab_size = embeds ? 0 : loaded.row_size(),
                                       .embedding_size = embeds ? loaded.row_size() : 0,
                                       .max_model_len = options.max_model_len,
                                       .max_num_seqs = options.max_num_seqs,
                                       .devices = describe(devices, returned),
                                       .device_count = devices.size()}));
  });
}

triga_status triga_tokenize(triga_model model, const triga_prompt* prompt, const triga_tokens** tokens) {
  return guarded([&] {
    auto& result = result_in(tokens, "tokens");
    const PromptForm given = read_prompt(read_struct(prompt, "prompt"));
    const std::vector<TokenId> ids = engine_of(model)->planner().tokenize(given);
    Returned returned;
    result = returned.hand_over(
        returned.keep(triga_tokens{sizeof(triga_tokens), returned.array(ids), ids.size()}));
  });
}

triga_status triga_detokenize(triga_model model, const int32_t* ids, size_t count, bool skip_special_tokens,
                              const triga_string** text) {
  return guarded([&] {
    auto& result = result_in(text, "text");
    const std::span<const TokenId> given = read_array(ids, count, "ids");
    const auto engine = engine_of(model);
    engine->args().model->check_token_ids(given);
    Returned returned;
    result = returned.hand_over(
        returned.keep(returned.string(engine->planner().tokenizer().decode(given, !skip_special_tokens))));
  });
}
