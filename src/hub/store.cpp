#include "hub/store.h"

#include <algorithm>

#include "base/log.h"
#include "base/spelling.h"
#include "hub/entry.h"
#include "hub/install.h"
#include "hub/local_source.h"
#include "hub/pull.h"
#include "hub/settings.h"
#include "platform/files.h"

namespace triga::hub {

namespace fs = std::filesystem;

fs::path Store::default_root() {
  if (const auto home = get_env("TRIGA_HOME")) return expand_user(*home);
  return expand_user(get_env("XDG_DATA_HOME").value_or("~/.local/share")) / "triga";
}

Store::Store(const fs::path& root) {
  with_file_errors([&] {
    root_ = fs::absolute(root);
    if (fs::exists(root_) && !fs::is_directory(root_)) {
      fail(ErrorKind::kInvalidArgument, "the store {} is not a folder. Check TRIGA_HOME.", root_.string());
    }
    check_store_version(root_);
  });
}

StoredModel Store::pull(std::string_view name, const PullOptions& options) {
  const ModelName wanted = parse_model_name(name);
  if (!wanted.has_owner()) {
    fail(ErrorKind::kInvalidArgument, "{} has no owner. A name on the hub is like owner/name.", quote(name));
  }
  return with_file_errors([&] {
    const auto stored = find_model(root_, wanted);
    const bool is_ready = stored && stored->state == StoredModel::State::kReady;
    if (is_ready && is_offline()) {
      log_info("HF_HUB_OFFLINE is set, so {} stays as it is", stored->name);
      return *stored;
    }
    // The cache's copy may be older than ours.
    const HubModel model = find_on_hub(root_, wanted, options, /*may_use_cache=*/!is_ready);
    return install(Entry(root_, model.name), *model.source, model.selection, options);
  });
}

StoredModel Store::pull_local(std::string_view name, const fs::path& from, const PullOptions& options) {
  const ModelName wanted = parse_model_name(name);
  return with_file_errors([&] {
    const auto source = open_local_source(expand_user(from.string()));
    // With nothing to choose between, the tag is just a part of the name.
    const bool has_choice = count_gguf_models(source->listing()) > 1;
    Selection selection = select_files(*source, has_choice ? wanted.tag : "", /*needs_weights=*/true);
    if (has_choice && !selection.gguf.empty()) log_info("using {}", selection.gguf);
    selection.is_default = wanted.tag.empty();
    return install(Entry(root_, wanted), *source, selection, options);
  });
}

std::vector<StoredModel> Store::list() const {
  return with_file_errors([&] { return list_models(root_); });
}

StoredModel Store::remove(std::string_view name) {
  const ModelName wanted = parse_model_name(name);
  return with_file_errors([&] {
    const std::vector<StoredModel> models = list_models(root_, wanted.repository);
    auto found = std::ranges::find(models, to_lower(wanted.text()),
                                   [](const StoredModel& model) { return to_lower(model.name); });
    if (found == models.end() && wanted.tag.empty() && models.size() == 1) found = models.begin();
    if (found == models.end()) {
      fail(ErrorKind::kNotFound, "the store has no model named {}{}", wanted.text(),
           models.empty() ? "" : ". It has " + join_names(models));
    }
    const Entry entry(root_, parse_model_name(found->name));
    const FileLock lock = entry.lock();
    if (entry.describe()) entry.erase();
    return *found;
  });
}

std::string_view name(StoredModel::State state) {
  using enum StoredModel::State;
  switch (state) {
    case kReady: return "ready";
    case kTokenizerOnly: return "tokenizer-only";
    case kUnfinished: return "unfinished";
    case kDamaged: break;
  }
  return "damaged";
}

}  // namespace triga::hub
