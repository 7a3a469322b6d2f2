#include "placement/probe/bundle_note.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "placement/probe/bundle_job.h"
#include "placement/stable_hash.h"
#include "platform/file_stream.h"
#include "platform/machine_state.h"
#include "platform/utf8_path.h"

namespace triga::qairt {
namespace {

constexpr int kBundleNoteFormat = 1;

}  // namespace

BundleNote::BundleNote(const std::filesystem::path& profile_folder, const RuntimeFiles& runtime,
                       const std::vector<Binary>& binaries, const HtpSettings& settings)
    : binaries_(binaries.size()) {
  std::string names;
  std::string facts = fmt::format("{}\n{}\n", probe_version(), runtime.why_incomplete);
  for (const auto* library : {&runtime.htp, &runtime.system, &runtime.onnxruntime, &runtime.provider})
    facts += file_stamp(*library) + '\n';
  std::vector<Binary> graphs;
  for (const Binary& binary : binaries) {
    std::error_code ignored;
    names += to_utf8(canonical(binary.file, ignored)) + '\n';
    facts += file_stamp(binary.file) + '\n';
    graphs.push_back({.graphs = binary.graphs});
  }
  // It does not matter how the files were reached, or how fast they ran.
  facts += dump_json(describe_bundle_job({}, graphs, {{settings.architecture, settings.soc_model}}));
  file_ = profile_folder / "bundles" / (stable_hash(names) + ".json");
  key_ = stable_hash(facts);
}

std::optional<std::vector<GraphNames>> BundleNote::read() const {
  if (std::error_code ignored; !is_regular_file(file_, ignored)) return std::nullopt;
  try {
    const Json note = parse_json(read_file(file_, kMiB), to_utf8(file_));
    if (note.at("format") != kBundleNoteFormat || note.at("key") != key_) return std::nullopt;
    auto graph_names = note.at("graph_names").get<std::vector<GraphNames>>();
    if (graph_names.size() == binaries_) return graph_names;
  } catch (const Error& error) {
    log_debug("{}", error.what());
  } catch (const Json::exception& error) {
    log_debug("{}: {}", to_utf8(file_), error.what());
  }
  return std::nullopt;
}

void BundleNote::write(const std::vector<GraphNames>& graph_names) const {
  const Json note = {{"format", kBundleNoteFormat}, {"key", key_}, {"graph_names", graph_names}};
  try {
    std::error_code ignored;
    create_directories(file_.parent_path(), ignored);
    // With no lock and no sync, since a torn note is no JSON.
    AppendFile file(file_);
    file.clear();
    file.append(dump_json(note) + '\n');
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
}

}  // namespace triga::qairt
