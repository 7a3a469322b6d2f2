#include "hub/bundle_files.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/runtime.h"
#include "platform/links.h"

namespace triga::hub {
namespace {

constexpr std::string_view kGenieConfig = "genie_config.json";
constexpr std::string_view kGeniexManifest = "geniex.json";
constexpr std::array<std::string_view, 3> kInEveryBundle = {kGenieConfig, "metadata.json", "tokenizer.json"};

const Json* find_nested(const Json& root, std::initializer_list<std::string_view> keys) {
  const Json* at = &root;
  for (const std::string_view key : keys) {
    if (at != nullptr) at = find_member(*at, key);
  }
  return at;
}

// One of geniex.json's records of a file.
struct GeniexRecord {
  std::string name;
  uint64_t size = 0;  // 0 if it is not known
};

// Those of files that were not downloaded are left out.
std::vector<GeniexRecord> read_geniex_records(const Json* value) {
  std::vector<GeniexRecord> records;
  const auto add = [&](const Json& record) {
    const Json* name = record.is_string() ? &record : find_member(record, "Name");
    const Json* downloaded = find_member(record, "Downloaded");
    const Json* size = find_member(record, "Size");
    if (name == nullptr || !name->is_string() || (downloaded != nullptr && *downloaded == false)) return;
    records.push_back({name->get<std::string>(),
                       size != nullptr && size->is_number_unsigned() ? size->get<uint64_t>() : 0});
  };
  if (value == nullptr) return records;
  if (value->contains("Name")) {
    add(*value);
  } else {
    std::ranges::for_each(*value, add);
  }
  return records;
}

// Follows the names in a bundle's configs.
class NamedFiles {
 public:
  NamedFiles(Source& source, const Files& files) : source_(source), files_(files) {}

  std::set<std::string_view> find() && {
    follow_genie_config();
    follow_geniex_manifest();
    return std::move(paths_);
  }

 private:
  std::string describe(std::string_view path) const {
    return fmt::format("{} of {}", path, source_.listing().name);
  }

  Json read(std::string_view config) {
    if (!files_.contains(config)) return {};
    return parse_json(source_.read(*files_.at(config), kMaxJsonBytes), describe(config));
  }

  // Null if the file is absent and the bundle can do without it.
  const SourceFile* take(std::string_view config, std::string_view name, bool is_needed) {
    std::string_view path = name;
    while (path.starts_with("./")) path.remove_prefix(2);
    if (!path.empty() && !stays_inside(path)) {
      fail(ErrorKind::kInvalidFile, "{} names {}, a path that leaves the bundle", describe(config),
           quote(name));
    }
    const auto found = files_.find(path);
    if (found == files_.end()) {
      if (!is_needed) return nullptr;
      fail(ErrorKind::kNotFound, "{} names {}, which is missing", describe(config), quote(name));
    }
    if (is_needed && found->second->size == 0)
      fail(ErrorKind::kInvalidFile, "{} is cut off: it is empty", describe(path));
    paths_.insert(found->first);
    return found->second;
  }

  void follow_genie_config() {
    const Json config = read(kGenieConfig);
    const auto follow = [&](const Json* name, bool is_needed) {
      if (name != nullptr && name->is_string()) take(kGenieConfig, name->get<std::string>(), is_needed);
    };
    if (const Json* shards = find_nested(config, {"dialog", "engine", "model", "binary", "ctx-bins"})) {
      for (const Json& shard : *shards) follow(&shard, /*is_needed=*/true);
    }
    // Only the graphs tell whether the table is used.
    follow(find_nested(config, {"dialog", "embedding", "lut-path"}), /*is_needed=*/false);
    follow(find_nested(config, {"dialog", "engine", "backend", "extensions"}), /*is_needed=*/false);
  }

  // The record of the first shard may give the size of the whole bundle, so it may count `others` bytes too.
  void follow_record(const GeniexRecord& record, uint64_t others) {
    const bool is_weights = is_bundle_weights(record.name);
    const SourceFile* file = take(kGeniexManifest, record.name, is_weights);
    if (is_weights && record.size > others && file->size < record.size - others) {
      fail(ErrorKind::kInvalidFile, "{} is cut off: it has {} bytes, and {} gives it {}",
           describe(file->path), file->size, kGeniexManifest, record.size - others);
    }
  }

  void follow_geniex_manifest() {
    const Json manifest = read(kGeniexManifest);
    uint64_t others = 0;
    for (const std::string_view key : {"ExtraFiles", "MMProjFile", "TokenizerFile"}) {
      for (const GeniexRecord& record : read_geniex_records(find_member(manifest, key))) {
        follow_record(record, 0);
        others += record.size;
      }
    }
    for (const GeniexRecord& record : read_geniex_records(find_member(manifest, "ModelFile")))
      follow_record(record, others);
  }

  Source& source_;
  const Files& files_;
  std::set<std::string_view> paths_;
};

}  // namespace

bool is_bundle_weights(std::string_view path) {
  return path.ends_with(".bin") || path.ends_with(".raw") || path.ends_with(".npy");
}

bool holds_bundle(const Files& files) {
  std::vector<std::string> names;
  for (const auto& [path, file] : files) {
    if (is_in_top_folder(path)) names.emplace_back(path);
  }
  return runtime_of_files(names) == Runtime::kQairt;
}

std::set<std::string_view> find_bundle_files(Source& source, const Files& files, bool needs_weights) {
  std::set<std::string_view> paths;
  if (needs_weights) {
    paths = NamedFiles(source, files).find();
    for (const std::string_view needed : kInEveryBundle) {
      if (!files.contains(needed))
        fail(ErrorKind::kNotFound, "{} is a QAIRT bundle, but has no {}", source.listing().name, needed);
    }
  }
  for (const auto& [path, file] : files) {
    if (is_in_top_folder(path) && (path.ends_with(".json") || (needs_weights && is_bundle_weights(path))))
      paths.insert(path);
  }
  // A copy would hide the link from the reader.
  if (const std::filesystem::path& folder = source.listing().folder; !folder.empty()) {
    for (const std::string_view path : paths) refuse_link_out_of_bundle(folder, folder / path);
  }
  return paths;
}

}  // namespace triga::hub
