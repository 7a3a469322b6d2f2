#include "hub/update_cache.h"

#include <algorithm>
#include <functional>

#include "hub/document.h"
#include "hub/hash.h"
#include "hub/pull.h"
#include "platform/file_lock.h"
#include "platform/file_stream.h"

namespace triga::hub {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kCacheVersion = 1;

struct CacheState {
  uint64_t checked_at = 0;  // in seconds since 1970
  uint64_t notified_at = 0;
  Version latest;
};

uint64_t seconds_of(UpdateCache::Time time) { return std::max<int64_t>(time.time_since_epoch().count(), 0); }

// In either direction, or a clock that was once far ahead would put an end to the checks.
bool renew(uint64_t& stamp, UpdateCache::Time now, std::chrono::seconds interval) {
  const uint64_t seconds = seconds_of(now);
  const uint64_t distance = std::max(stamp, seconds) - std::min(stamp, seconds);
  if (distance < static_cast<uint64_t>(interval.count())) return false;
  stamp = seconds;
  return true;
}

// Nothing if it is in a later format.
std::optional<CacheState> read_state(const fs::path& path) {
  try {
    const Document document(path);
    const Json& root = document.root();
    if (document.number(root, "version") > kCacheVersion) return std::nullopt;
    return CacheState{document.number(root, "checked_at"), document.number(root, "notified_at"),
                      parse_version(document.text(root, "latest")).value_or(Version())};
  } catch (const Error&) {
    return CacheState();
  }
}

// Stores the state if `change` returns true, and returns what that did.
bool edit(const fs::path& path, const std::function<bool(CacheState&)>& change,
          const std::function<void()>& before_waiting = {}) {
  with_file_errors([&] { fs::create_directories(path.parent_path()); });
  const FileLock lock(fs::path(path).replace_extension(".lock"), before_waiting);
  std::optional<CacheState> state = read_state(path);
  if (!state || !change(*state)) return false;
  const Json root = {{"version", kCacheVersion},
                     {"checked_at", state->checked_at},
                     {"notified_at", state->notified_at},
                     {"latest", state->latest.text()}};
  // Not replace_file, which waits for the disk: a cache that a power cut damages only starts afresh.
  const fs::path fresh = fs::path(path) += ".new";
  {
    AppendFile file(fresh);
    file.clear();
    file.append(dump_json(root) + '\n');
  }
  with_file_errors([&] { fs::rename(fresh, path); });
  return true;
}

// Most runs have nothing to change, and only read.
bool claim(const fs::path& path, const std::function<bool(CacheState&)>& change) {
  if (std::optional<CacheState> state = read_state(path); !state || !change(*state)) return false;
  struct Busy : std::exception {};
  try {
    return edit(path, change, [] { throw Busy(); });
  } catch (const Busy&) {
    return false;
  }
}

}  // namespace

// Builds with different indexes may share a store.
UpdateCache::UpdateCache(const fs::path& folder, std::string_view index_url) {
  Hasher hasher = Hasher::sha256();
  hasher.update(index_url);
  path_ = folder / (hasher.finish().substr(0, 16) + ".json");
}

bool UpdateCache::claim_refresh(Time now) const {
  return claim(path_, [&](CacheState& state) { return renew(state.checked_at, now, kRefreshInterval); });
}

std::optional<Version> UpdateCache::claim_notice(Time now, const Version& running) const {
  Version latest;
  const bool is_due = claim(path_, [&](CacheState& state) {
    latest = state.latest;
    return latest > running && renew(state.notified_at, now, kNoticeInterval);
  });
  return is_due ? std::optional(latest) : std::nullopt;
}

void UpdateCache::record(Time now, const Version& latest) const {
  edit(path_, [&](CacheState& state) {
    state.checked_at = seconds_of(now);
    state.latest = latest;
    return true;
  });
}

}  // namespace triga::hub
