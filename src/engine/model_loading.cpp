#include "engine/model_loading.h"

#include "base/log.h"
#include "base/stopwatch.h"
#include "devices/qairt/runtime_files.h"
#include "engine/graph_model.h"
#include "engine/options.h"
#include "engine/qairt/bundle_model.h"
#include "hub/entry.h"
#include "models/families.h"
#include "platform/files.h"

namespace triga {
namespace {

std::shared_ptr<Model> load_graph_model(const std::filesystem::path& path, const LLMOptions& options,
                                        const DeviceChoice& devices, bool fuse) {
  const Checkpoint checkpoint = read_headers(path, options);
  if (const ModelConfig& config = checkpoint.config;
      config.long_context_length != 0 && options.max_model_len == 0) {
    log_info(
        "the context is {} tokens, with the model's short RoPE factors. A longer max_model_len, up to {}, "
        "takes its long ones.",
        config.context_length, config.long_context_length);
  }
  return std::make_shared<GraphModel>(absolute(path), checkpoint, devices, options, fuse);
}

}  // namespace

std::filesystem::path profile_folder() { return hub::Store::default_root() / "devices"; }

std::optional<Runtime> runtime_if_here(const std::string& model) {
  const std::filesystem::path path = expand_user(model);
  if (std::error_code ignored; exists(path, ignored)) return runtime_of(path);
  const auto name = hub::try_parse_model_name(model);
  const auto stored = name ? hub::find_model(hub::Store().root(), *name) : std::nullopt;
  if (!stored) return std::nullopt;
  return stored->runtime.value_or(Runtime::kTriga);
}

bool may_be_bundle(const std::string& model) {
  const std::optional<Runtime> runtime = runtime_if_here(model);
  return runtime ? runtime == Runtime::kQairt : qairt::is_runtime_set_up(hub::Store::default_root());
}

std::optional<DeviceChoice> choose_devices_for(const LLMOptions& options) {
  const ParallelConfig config = checked(options).parallel_config;
  if (may_be_bundle(options.model)) return std::nullopt;
  return choose_devices(config, profile_folder());
}

std::shared_ptr<Model> load_model(const LLMOptions& options) {
  return load_model(options, choose_devices_for(options));
}

std::shared_ptr<Model> load_model(const LLMOptions& options, const std::optional<DeviceChoice>& devices,
                                  bool fuse) {
  const LLMOptions settled = checked(options);
  const std::filesystem::path path = hub::resolve_model(options.model);
  const Runtime runtime = runtime_of(path);
  const DeviceChoice own = devices && devices->runtime == runtime
                               ? *devices
                               : choose_devices(settled.parallel_config, profile_folder(), runtime);
  const Stopwatch watch;
  const std::shared_ptr<Model> model = runtime == Runtime::kQairt
                                           ? qairt::load_bundle(absolute(path), settled)
                                           : load_graph_model(path, settled, own, fuse);
  log_debug("loaded {} ({}, {}) on {} in {:.3f} s", path.string(), model->config().architecture,
            model->describe_weights(), model->describe_devices(), watch.seconds());
  return model;
}

Checkpoint read_headers(const std::filesystem::path& path, const LLMOptions& options) {
  return open_checkpoint(
      path, {supported_architectures(), options.weight_file, options.max_model_len, options.mmproj});
}

ModelConfig read_config(const LLMOptions& options) {
  return runtime_of(options.model) == Runtime::kQairt ? qairt::read_bundle(options.model, options).config
                                                      : read_headers(options.model, options).config;
}

}  // namespace triga
