// What a MODEL argument means: a path, a name in the store, or a name on the hub.
#include "base/gguf_names.h"
#include "base/log.h"
#include "base/spelling.h"
#include "hub/entry.h"
#include "hub/install.h"
#include "hub/local_source.h"
#include "hub/pull.h"
#include "hub/store.h"
#include "platform/files.h"

namespace triga::hub {
namespace {

namespace fs = std::filesystem;
using State = StoredModel::State;

bool is_part_of_folder(const fs::path& path) {
  return path.extension() == ".safetensors" || path.extension() == ".json";
}

fs::path resolve_file(const fs::path& path) {
  if (is_part_of_folder(path)) {
    fail(ErrorKind::kInvalidArgument, "{} is only a part of a model. Name its folder.", path.string());
  }
  return parts_of_gguf(path.string()).front();
}

// A folder of GGUF files is treated as a repository of them is. Whatever else is wrong with a folder is for
// its reader to say.
fs::path resolve_folder(const fs::path& folder) {
  bool has_gguf = false;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".safetensors") return folder;
    has_gguf = has_gguf || is_gguf(entry.path().string());
  }
  if (!has_gguf) return folder;
  const auto source = open_local_source(folder);
  const size_t count = count_gguf_models(source->listing());
  if (count == 0) return folder;
  if (count > 1) {
    fail(ErrorKind::kInvalidArgument, "{} holds {} models in GGUF files. Name one of the files.",
         folder.string(), count);
  }
  return folder / select_files(*source, "", /*needs_weights=*/true).gguf;
}

// "models/lama" has the form of a hub name, but beside a folder "models" it is more likely a slip.
void refuse_mistyped_path(const ModelName& name, std::string_view model) {
  const fs::path path = model;
  std::error_code ignored;
  const bool looks_like_path =
      is_gguf(model) || is_part_of_folder(path) || fs::is_directory(path.parent_path(), ignored);
  if (!name.has_owner()) {
    fail(ErrorKind::kNotFound,
         "there is no file, folder or stored model {}. A name on the hub is like owner/name.", model);
  }
  if (name.tag.empty() && looks_like_path) {
    fail(ErrorKind::kNotFound,
         "there is no file or folder {0}. If that is a name on the hub, run \"triga pull {0}\" first.",
         model);
  }
}

fs::path resolve_name(const ModelName& name, std::string_view model, const PullOptions& options) {
  const fs::path root = Store().root();
  if (const auto stored = find_model(root, name)) {
    if (stored->state == State::kDamaged) {
      fail(ErrorKind::kInvalidFile, "the store's copy of {} is damaged: {}. Pull it again.", stored->name,
           stored->problem);
    }
    if (stored->state == State::kReady || !options.needs_weights) {
      if (to_lower(stored->name) != to_lower(name.text())) log_info("no tag given: using {}", stored->name);
      return stored->path;
    }
  } else {
    refuse_mistyped_path(name, model);
  }
  const HubModel found = find_on_hub(root, name, options, /*may_use_cache=*/true);
  // The cache may hold only some of the files, so it is read in place and does not become the stored model.
  if (const fs::path& cached = found.source->listing().folder; !cached.empty()) {
    return found.selection.gguf.empty() ? cached : cached / found.selection.gguf;
  }
  return install(Entry(root, found.name), *found.source, found.selection, options).path;
}

}  // namespace

fs::path resolve_model(std::string_view model, const PullOptions& options) {
  if (model.empty()) fail(ErrorKind::kInvalidArgument, "no model was named");
  if (model.find('\0') != std::string_view::npos) {
    fail(ErrorKind::kInvalidArgument, "the model {} has a NUL in its name", quote(model));
  }
  return with_file_errors([&] {
    const fs::path path = expand_user(model);
    const auto name = try_parse_model_name(model);
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (fs::is_directory(status)) return resolve_folder(path);
    if (fs::exists(status)) return resolve_file(path);

    if (std::error_code ignored; fs::is_symlink(path, ignored)) {
      fail(ErrorKind::kNotFound, "{} is a broken link to {}", path.string(), fs::read_symlink(path).string());
    }
    if (name) return resolve_name(*name, model, options);
    if (status.type() != fs::file_type::not_found) throw fs::filesystem_error("", path, error);
    fail(ErrorKind::kNotFound, "there is no file or folder {}", path.string());
  });
}

}  // namespace triga::hub
