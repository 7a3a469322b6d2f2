#include "server/model_inputs.h"

#include "base/error.h"
#include "base/log.h"
#include "engine/model_loading.h"

namespace triga::server {

LLMOptions options_for(const ModelSource& source, LLMOptions options) {
  if (!options.model.empty() && !source.is_main) {
    options.chat_template.clear();
    options.weight_file.clear();
    if (options.mmproj != kNoTower) options.mmproj.clear();
  }
  options.model = source.path.string();
  return options;
}

std::vector<std::string_view> ModelInputs::of(const ModelSource& source) const {
  std::unique_lock lock(mutex_);
  if (const auto known = known_.find(source.name); known != known_.end() && known->second.source == source)
    return known->second.inputs;
  lock.unlock();

  std::vector<std::string_view> inputs;
  try {
    const std::optional<MediaUse> media = read_config(options_for(source, options_)).media;
    if (!media || media->memory_slots == 0) inputs.emplace_back("text");
    if (media) inputs.emplace_back(media->kind == MediaKind::kImage ? "image" : "audio");
  } catch (const Error& error) {
    log_debug("cannot tell what {} takes: {}", source.name, error.what());
  }
  lock.lock();
  known_[source.name] = {source, inputs};
  return inputs;
}

}  // namespace triga::server
