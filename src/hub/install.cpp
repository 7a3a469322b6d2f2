#include "hub/install.h"

#include <algorithm>
#include <ctime>
#include <set>

#include <fmt/chrono.h>

#include "base/arithmetic.h"
#include "base/gguf_names.h"
#include "base/log.h"
#include "base/spelling.h"
#include "hub/bundle_files.h"
#include "hub/hash.h"
#include "hub/partial_file.h"
#include "platform/file_stream.h"

namespace triga::hub {
namespace {

namespace fs = std::filesystem;

// How one file gets into the new generation.
struct Transfer {
  const SourceFile* file;
  fs::path partial;        // where it gathers
  fs::path original;       // a copy on this machine whose hash is right, if there is one
  bool is_stored = false;  // whether that is the old generation's
};

// Names both the file and its content, so that only the same bytes are ever resumed.
std::string partial_name(const SourceFile& file) {
  Hasher hasher = Hasher::sha256();
  hasher.update(fmt::format("{} {}", file.hash, file.path));
  return hasher.finish();
}

Transfer plan_transfer(const Entry& entry, const std::optional<Manifest>& old, const SourceFile& file) {
  Transfer transfer{.file = &file, .partial = entry.partial_folder() / partial_name(file)};
  if (file.hash.empty()) return transfer;
  const fs::path stored = old ? entry.generation_folder(old->generation) / file.path : fs::path();
  if (file_matches(stored, file.size, file.hash)) {
    transfer.original = stored;
    transfer.is_stored = true;
  } else if (file_matches(file.cached, file.size, file.hash)) {
    log_debug("the Hugging Face cache has {}", file.path);
    transfer.original = fs::canonical(file.cached);
  }
  return transfer;
}

// Weights are shared by a hard link, which takes no room and outlives the original. Small files are copied,
// as people edit those in place.
bool share(const Transfer& transfer, const fs::path& folder) {
  const std::string& path = transfer.file->path;
  const bool is_weights = is_gguf(path) || path.ends_with(".safetensors") || is_bundle_weights(path);
  if (transfer.original.empty() || !is_weights) return false;
  std::error_code error;
  fs::create_hard_link(transfer.original, folder / path, error);
  return !error;
}

void delete_stale_partials(const Entry& entry, const std::vector<Transfer>& transfers) {
  for (const fs::directory_entry& left : fs::directory_iterator(entry.partial_folder())) {
    if (std::ranges::count(transfers, left.path(), &Transfer::partial) == 0) fs::remove_all(left.path());
  }
}

uint64_t bytes_gathered(const Transfer& transfer) {
  std::error_code absent;
  const uint64_t size = fs::file_size(transfer.partial, absent);
  return absent ? 0 : std::min(size, transfer.file->size);
}

void check_room(const Entry& entry, uint64_t needed) {
  const fs::space_info space = fs::space(entry.partial_folder());
  // Some network file systems report no figures at all.
  if (space.capacity > 0 && needed > space.available) {
    fail(
        ErrorKind::kIo,
        "not enough disk space for {}: it needs {} more, and {} has {} free. Make room, or set TRIGA_HOME to "
        "a folder on another disk.",
        entry.name().text(), format_bytes(needed), entry.partial_folder().parent_path().string(),
        format_bytes(space.available));
  }
}

// The second try is from the first byte, as the fault may lie in what an earlier pull left.
void gather(Source& source, const Transfer& transfer, PartialFile& partial) {
  const SourceFile& file = *transfer.file;
  const auto attempt = [&] {
    if (transfer.original.empty()) {
      source.fetch(file, partial);
    } else {
      partial.copy_from(transfer.original);
    }
    return partial.finish();
  };
  if (attempt()) return;
  log_warning("{} arrived damaged; fetching it again", file.path);
  if (attempt()) return;
  fail(ErrorKind::kInvalidFile, "{} of {} is damaged: it does not match its hash, {}", file.path,
       source.listing().name, file.hash);
}

void gather_all(const Entry& entry, Source& source, const std::vector<Transfer>& transfers,
                const ProgressCallback& on_progress) {
  const std::string name = entry.name().text();
  PullProgress progress{name, 0, 0};
  for (const Transfer& transfer : transfers) {
    progress.total_bytes = checked_add(progress.total_bytes, transfer.file->size, "the size of " + name);
    progress.done_bytes += bytes_gathered(transfer);
  }
  check_room(entry, progress.total_bytes - progress.done_bytes);
  for (const Transfer& transfer : transfers) {
    const uint64_t of_others = progress.done_bytes - bytes_gathered(transfer);
    PartialFile partial(transfer.partial, *transfer.file, [&](uint64_t size) {
      progress.done_bytes = of_others + size;
      if (on_progress) on_progress(progress);
    });
    gather(source, transfer, partial);
  }
}

void fill_generation(const Entry& entry, const fs::path& folder, Source& source,
                     std::vector<Transfer> transfers, const ProgressCallback& on_progress) {
  std::set<fs::path> folders = {folder};
  for (const Transfer& transfer : transfers) folders.insert((folder / transfer.file->path).parent_path());
  for (const fs::path& each : folders) fs::create_directories(each);

  std::erase_if(transfers, [&](const Transfer& transfer) { return share(transfer, folder); });
  gather_all(entry, source, transfers, on_progress);

  for (const Transfer& transfer : transfers) fs::rename(transfer.partial, folder / transfer.file->path);
  for (const fs::path& each : folders) sync_folder(each);
}

Manifest make_manifest(const Entry& entry, const Listing& listing, const Selection& selection) {
  Manifest manifest{.name = entry.name().text(),
                    .source = listing.commit.empty() ? "localfs" : "hf",
                    .commit = listing.commit,
                    .pulled_at = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))),
                    .is_default = selection.is_default,
                    .has_weights = selection.has_weights,
                    .gguf = selection.gguf};
  for (const SourceFile& file : selection.files) manifest.files.push_back({file.path, file.size});
  return manifest;
}

StoredModel describe_installed(const Entry& entry) {
  const auto model = entry.describe();
  if (!model || model->path.empty()) {
    fail(ErrorKind::kIo, "{} was changed as it was stored. {}", entry.name().text(),
         model ? model->problem : "");
  }
  return *model;
}

}  // namespace

StoredModel install(const Entry& entry, Source& source, const Selection& selection,
                    const PullOptions& options) {
  const FileLock lock = entry.lock(options.on_waiting);
  const std::optional<Manifest> old = entry.manifest();
  // A pull that we waited for may have brought the weights, which a tokenizer must not replace.
  if (!selection.has_weights && old && old->has_weights) return describe_installed(entry);

  std::vector<Transfer> transfers;
  transfers.reserve(selection.files.size());
  for (const SourceFile& file : selection.files) transfers.push_back(plan_transfer(entry, old, file));

  Manifest manifest = make_manifest(entry, source.listing(), selection);
  if (old && old->files.size() == transfers.size() && std::ranges::all_of(transfers, &Transfer::is_stored)) {
    log_info("{} is up to date", manifest.name);
    manifest.generation = old->generation;
    entry.commit(manifest);
    return describe_installed(entry);
  }

  manifest.generation = entry.next_generation();
  try {
    fs::create_directories(entry.partial_folder());
    if (selection.has_weights) delete_stale_partials(entry, transfers);
    fill_generation(entry, entry.generation_folder(manifest.generation), source, std::move(transfers),
                    options.on_progress);
    entry.commit(manifest);
  } catch (...) {
    entry.abandon(manifest.generation);
    throw;
  }
  return describe_installed(entry);
}

}  // namespace triga::hub
