// The models kept on this machine, and how a name comes to mean files. docs/store.md has the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/runtime.h"

namespace triga::hub {

struct PullProgress {
  std::string_view name;  // of the model
  uint64_t done_bytes;    // counts what an earlier pull left; falls when a file has to start again
  uint64_t total_bytes;   // of the files that have to be fetched
};

// Called often, on the pulling thread. To cancel, throw: what has arrived is kept for the next pull.
using ProgressCallback = std::function<void(const PullProgress&)>;

struct PullOptions {
  ProgressCallback on_progress;
  // False leaves out a folder's weights, until a later call needs them. A GGUF always comes whole.
  bool needs_weights = true;
  // Called at least once a second while the hub or another pull keeps this one waiting. It too may throw.
  std::function<void()> on_waiting;
};

struct StoredModel {
  enum class State {
    kReady,
    kTokenizerOnly,  // pulled without its weights
    kUnfinished,     // its first pull is running, or was cut short
    kDamaged,
  };

  std::string name;  // such as "owner/name" or "owner/name:Q4_0"
  State state = State::kReady;
  std::string problem;             // what is damaged
  std::filesystem::path path;      // a folder or a GGUF file; empty if unfinished or damaged
  std::optional<Runtime> runtime;  // of `path`, if there is one
  uint64_t size_bytes = 0;
  std::string source;       // "hf" or "localfs"
  std::string commit;       // empty for "localfs"
  std::string pulled_at;    // UTC, such as "2030-01-31T23:59:59Z"
  bool is_default = false;  // whether the name without its tag means this model
};

// Such as "tokenizer-only".
std::string_view name(StoredModel::State state);

// Several threads and processes may use one store at once. Only a pull creates it.
class Store {
 public:
  // TRIGA_HOME, or else "triga" in the user's data folder.
  static std::filesystem::path default_root();

  // Refuses a store in a format that a later release introduced.
  explicit Store(const std::filesystem::path& root = default_root());

  const std::filesystem::path& root() const { return root_; }

  // Fetches "owner/name[:TAG]" from the hub, or brings it up to date. A failure leaves the old copy usable.
  StoredModel pull(std::string_view name, const PullOptions& options = {});

  // As pull, but copies from a folder or a GGUF file. The name needs no owner.
  StoredModel pull_local(std::string_view name, const std::filesystem::path& from,
                         const PullOptions& options = {});

  // Sorted by name. Checks the sizes of files, not their hashes.
  std::vector<StoredModel> list() const;

  // Returns what was removed. The tag may be left out if only one is stored.
  StoredModel remove(std::string_view name);

 private:
  std::filesystem::path root_;
};

// The folder or GGUF file (the first of a split) that `model` means. It is a path, a name in the store, or a
// hub name, in that order. Only the last uses the network, and the store keeps what it pulls.
std::filesystem::path resolve_model(std::string_view model, const PullOptions& options = {});

}  // namespace triga::hub
