#include "hub/local_source.h"

#include <utility>

#include "base/arithmetic.h"
#include "base/gguf_names.h"
#include "base/spelling.h"
#include "hub/hash.h"
#include "hub/partial_file.h"
#include "hub/selection.h"
#include "hub/settings.h"
#include "platform/files.h"

namespace triga::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLfsPointerBytes = kKiB;  // by Git LFS's specification
constexpr size_t kMaxRefBytes = kKiB;

class LocalSource final : public Source {
 public:
  explicit LocalSource(Listing listing) : listing_(std::move(listing)) {}

  const Listing& listing() const override { return listing_; }

  std::string read(const SourceFile& file, size_t max_bytes) override {
    return read_file(listing_.folder / file.path, max_bytes);
  }

  void fetch(const SourceFile& file, PartialFile& partial) override {
    const fs::path path = listing_.folder / file.path;
    if (file.size < kMaxLfsPointerBytes &&
        read(file, kMaxLfsPointerBytes).starts_with("version https://git-lfs")) {
      fail(ErrorKind::kInvalidFile,
           "{} is a Git LFS pointer ({} bytes), not the file itself. Run \"git lfs pull\" in that folder.",
           path.string(), file.size);
    }
    partial.copy_from(path);
  }

 private:
  Listing listing_;
};

// `prefix` is empty, or the name of a subfolder and a slash. Hidden files and broken links are left out.
void add_files(Listing& listing, const std::string& prefix) {
  const auto options =
      prefix.empty() ? fs::directory_options::none : fs::directory_options::skip_permission_denied;
  for (const fs::directory_entry& entry : fs::directory_iterator(listing.folder / prefix, options)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || !stays_inside(name)) continue;
    std::error_code broken;
    if (entry.is_directory(broken) && prefix.empty()) add_files(listing, name + '/');
    if (!entry.is_regular_file(broken)) continue;
    if (listing.files.size() == kMaxSourceFiles) {
      fail(ErrorKind::kLimitExceeded, "{} has more than the limit of {} files", listing.name,
           kMaxSourceFiles);
    }
    listing.files.push_back({.path = prefix + name, .size = entry.file_size()});
  }
}

Listing list_folder(const fs::path& folder) {
  Listing listing{.name = folder.string(), .folder = folder};
  add_files(listing, "");
  return listing;
}

// It is chosen here, as the listing will not show the folder's other models.
std::optional<std::string> mmproj_beside(const fs::path& file) {
  std::vector<std::string> names;
  std::error_code unlisted;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(fs::absolute(file).parent_path(), unlisted)) {
    if (std::string name = entry.path().filename().string(); !name.starts_with('.') && stays_inside(name))
      names.push_back(std::move(name));
  }
  return select_mmproj(file.filename().string(), names, /*is_repository=*/false);
}

Listing list_gguf(const fs::path& file) {
  const std::string name = file.filename().string();
  if (!is_gguf(name) || !stays_inside(name) || !fs::is_regular_file(file)) {
    fail(ErrorKind::kInvalidArgument, "{} is neither a folder nor a .gguf file", file.string());
  }
  Listing listing{.name = file.string(), .folder = file.parent_path()};
  std::vector<std::string> parts = parts_of_gguf(name);
  if (const auto mmproj = is_mmproj(name) ? std::nullopt : mmproj_beside(file)) parts.push_back(*mmproj);
  for (const std::string& part : parts) {
    const fs::path path = listing.folder / part;
    if (fs::is_regular_file(path)) listing.files.push_back({.path = part, .size = fs::file_size(path)});
  }
  return listing;
}

fs::path cached_repository(std::string_view repository) {
  const size_t slash = repository.find('/');
  return hugging_face_cache() /
         fmt::format("models--{}--{}", repository.substr(0, slash), repository.substr(slash + 1));
}

}  // namespace

std::unique_ptr<Source> open_local_source(const fs::path& path) {
  if (!fs::exists(path)) fail(ErrorKind::kNotFound, "there is no file or folder {}", path.string());
  return std::make_unique<LocalSource>(fs::is_directory(path) ? list_folder(path) : list_gguf(path));
}

// The cache has refs/main, which names a commit, and snapshots/<commit>/<path>, a link to blobs/<hash>.
std::unique_ptr<Source> open_cached_source(std::string_view repository) {
  const fs::path root = cached_repository(repository);
  std::error_code absent;
  if (!fs::is_regular_file(root / "refs/main", absent)) return nullptr;
  const std::string commit(trim(read_file(root / "refs/main", kMaxRefBytes)));
  if (!is_git_id(commit) || !fs::is_directory(root / "snapshots" / commit, absent)) return nullptr;

  Listing listing = list_folder(root / "snapshots" / commit);
  listing.name = fmt::format("the Hugging Face cache's copy of {}", repository);
  listing.commit = commit;
  for (SourceFile& file : listing.files) {
    const std::string blob = fs::read_symlink(listing.folder / file.path, absent).filename().string();
    if (!is_git_id(blob) && !is_sha256(blob)) continue;
    file.hash = blob;
    file.cached = listing.folder / file.path;
  }
  return std::make_unique<LocalSource>(std::move(listing));
}

fs::path path_in_cache(std::string_view repository, std::string_view commit, const SourceFile& file) {
  const fs::path root = cached_repository(repository);
  const fs::path blob = root / "blobs" / file.hash;
  std::error_code absent;
  // On a file system with no links, the snapshot holds the file itself.
  return fs::exists(blob, absent) ? blob : root / "snapshots" / commit / file.path;
}

}  // namespace triga::hub
