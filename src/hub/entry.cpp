#include "hub/entry.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "platform/file_stream.h"

namespace triga::hub {
namespace {

namespace fs = std::filesystem;
using State = StoredModel::State;

constexpr const char* kVersionFile = "store.json";

void create_store(const fs::path& root) {
  // Looked at before the version file, which another process that is creating the store writes first.
  const bool has_models = fs::exists(root / "models") && !fs::is_empty(root / "models");
  if (fs::exists(root / kVersionFile)) return;
  if (has_models) {
    fail(ErrorKind::kInvalidArgument,
         "{} is not a model store: it has files under \"models\", but no {}. Set TRIGA_HOME to another "
         "folder.",
         root.string(), kVersionFile);
  }
  fs::create_directories(root / "locks");
  const FileLock lock(root / "locks/.store");
  if (!fs::exists(root / kVersionFile)) write_store_version(root / kVersionFile);
}

uint64_t size_of_files_in(const fs::path& folder) {
  uint64_t total = 0;
  std::error_code error;  // a running pull may take a file away
  for (fs::recursive_directory_iterator at(folder, error), end; at != end; at.increment(error)) {
    const uint64_t size = at->file_size(error);
    if (!error) total += size;
  }
  return total;
}

void check_files(const fs::path& folder, const Manifest& manifest) {
  for (const Manifest::File& file : manifest.files) {
    const fs::path path = folder / file.path;
    std::error_code error;
    const uint64_t size = fs::file_size(path, error);
    if (error) fail(ErrorKind::kInvalidFile, "cannot read {}: {}", path.string(), error.message());
    if (size != file.size) {
      fail(ErrorKind::kInvalidFile, "{} has {} bytes, not {}", path.string(), size, file.size);
    }
  }
}

}  // namespace

Entry::Entry(fs::path root, ModelName name)
    : root_(std::move(root)), name_(std::move(name)), folder_(root_ / "models" / name_.key()) {}

fs::path Entry::generation_folder(uint64_t generation) const { return folder_ / std::to_string(generation); }

std::optional<Manifest> Entry::manifest() const {
  try {
    return read_manifest(manifest_path());
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<StoredModel> Entry::describe() const {
  StoredModel model{.name = name_.text(), .size_bytes = size_of_files_in(folder_)};
  std::error_code ignored;
  if (fs::symlink_status(manifest_path(), ignored).type() == fs::file_type::not_found) {
    if (fs::is_directory(partial_folder(), ignored)) {
      model.state = State::kUnfinished;
      return model;
    }
    if (generations().empty()) return std::nullopt;
  }
  try {
    const Manifest manifest = read_manifest(manifest_path());
    // The folder's name decides; the manifest gives only its capitals.
    if (to_lower(manifest.name) == to_lower(model.name)) model.name = manifest.name;
    model.source = manifest.source;
    model.commit = manifest.commit;
    model.pulled_at = manifest.pulled_at;
    model.is_default = manifest.is_default;
    const fs::path files = generation_folder(manifest.generation);
    check_files(files, manifest);
    model.size_bytes = 0;
    for (const Manifest::File& file : manifest.files) model.size_bytes += file.size;
    model.state = manifest.has_weights ? State::kReady : State::kTokenizerOnly;
    model.path = manifest.gguf.empty() ? files : files / manifest.gguf;
    model.runtime = runtime_of(model.path);
  } catch (const Error& error) {
    model.state = State::kDamaged;
    model.problem = error.what();
  }
  return model;
}

// Lock files are never deleted: a process that is waiting on one would be left holding a lock of its own.
FileLock Entry::lock(const std::function<void()>& on_waiting) const {
  create_store(root_);
  fs::create_directories(root_ / "locks");
  return FileLock(
      root_ / "locks" / name_.key(), [&] { log_info("waiting for another pull of {} to end", name_.text()); },
      on_waiting);
}

std::vector<uint64_t> Entry::generations() const {
  std::vector<uint64_t> found;
  std::error_code error;
  for (fs::directory_iterator at(folder_, error), end; at != end; at.increment(error)) {
    const auto number = parse_unsigned(at->path().filename().string());
    if (number && generation_folder(*number) == at->path() && at->is_directory(error))
      found.push_back(*number);
  }
  return found;
}

uint64_t Entry::next_generation() const {
  const auto current = manifest();
  uint64_t next = current ? current->generation + 1 : 1;
  while (fs::exists(fs::symlink_status(generation_folder(next)))) ++next;
  return next;
}

void Entry::commit(const Manifest& manifest) const {
  sync_folder(folder_);
  write_manifest(manifest_path(), manifest);
  delete_generations_except(manifest.generation);
  if (manifest.has_weights) fs::remove_all(partial_folder());
}

void Entry::delete_generations_except(std::optional<uint64_t> generation) const {
  for (const uint64_t other : generations()) {
    if (other != generation) fs::remove_all(generation_folder(other));
  }
}

void Entry::erase() const {
  // What a link leads to was put there by the user.
  if (!fs::is_symlink(folder_)) {
    delete_generations_except(std::nullopt);
    fs::remove_all(partial_folder());
    fs::remove(manifest_path().concat(".new"));
    fs::remove(manifest_path());
    if (!fs::is_empty(folder_)) {
      log_warning("{} is left in place, as it has files that Triga did not put there", folder_.string());
      return;
    }
  }
  fs::remove(folder_);
}

void Entry::abandon(uint64_t generation) const noexcept {
  std::error_code ignored;
  const auto current = manifest();
  if (!current || current->generation != generation) fs::remove_all(generation_folder(generation), ignored);
  for (fs::directory_iterator at(partial_folder(), ignored), end; at != end; at.increment(ignored)) {
    if (at->file_size(ignored) == 0) fs::remove(at->path(), ignored);
  }
  fs::remove(partial_folder(), ignored);
  if (!fs::is_symlink(folder_, ignored)) fs::remove(folder_, ignored);
}

void check_store_version(const fs::path& root) {
  if (!fs::exists(root / kVersionFile)) return;
  const uint64_t version = read_store_version(root / kVersionFile);
  if (version > kStoreVersion) {
    fail(ErrorKind::kUnsupported,
         "the store {} has format version {}, and this Triga reads up to {}. Update Triga, or set TRIGA_HOME "
         "to another folder.",
         root.string(), version, kStoreVersion);
  }
}

std::vector<StoredModel> list_models(const fs::path& root, std::string_view repository) {
  std::vector<StoredModel> models;
  if (!fs::exists(root / kVersionFile) || !fs::exists(root / "models")) return models;
  for (const fs::directory_entry& folder : fs::directory_iterator(root / "models")) {
    const auto name = name_from_key(folder.path().filename().string());
    if (!name || (!repository.empty() && name->repository != to_lower(repository))) continue;
    if (auto model = Entry(root, *name).describe()) models.push_back(*std::move(model));
  }
  std::ranges::sort(models, {}, [](const StoredModel& model) { return to_lower(model.name); });
  return models;
}

std::string join_names(const std::vector<StoredModel>& models) {
  std::string names;
  for (const StoredModel& model : models) names += (names.empty() ? "" : ", ") + model.name;
  return names;
}

std::optional<StoredModel> find_model(const fs::path& root, const ModelName& name) {
  std::optional<StoredModel> found;
  for (const StoredModel& model : list_models(root, name.repository)) {
    const bool is_meant =
        to_lower(model.name) == to_lower(name.text()) || (name.tag.empty() && model.is_default);
    if (is_meant && model.state != State::kUnfinished && (!found || model.pulled_at > found->pulled_at)) {
      found = model;
    }
  }
  return found;
}

}  // namespace triga::hub
