#include "formats/qairt/bundle_files.h"

#include <algorithm>

#include "base/error.h"
#include "formats/file_kind.h"
#include "formats/folder_files.h"
#include "platform/mapped_file.h"
#include "platform/utf8_path.h"

namespace triga::qairt {
namespace {

namespace fs = std::filesystem;

// Where a link may lead: into the bundle, or into the Hugging Face cache that holds it, in which every file
// of models--*/snapshots/ is a link.
fs::path reach_of_links(const fs::path& real_folder) {
  for (fs::path at = real_folder; at.has_relative_path(); at = at.parent_path()) {
    if (at.filename() == "snapshots" && to_utf8(at.parent_path().filename()).starts_with("models--"))
      return at.parent_path().parent_path();
  }
  return real_folder;
}

void check_link_stays_inside(const fs::path& folder, const fs::path& path) {
  std::error_code error;
  const fs::path real_folder = fs::canonical(folder, error);
  const fs::path target = error ? fs::path() : fs::canonical(path, error);
  if (error) fail(ErrorKind::kNotFound, "{} is a broken link: {}", path.string(), error.message());
  const fs::path reach = reach_of_links(real_folder);
  if (std::ranges::mismatch(reach, target).in1 != reach.end()) {
    fail(ErrorKind::kInvalidFile,
         "{} is a link that leaves the bundle, for {}. Put the file itself in the bundle's folder.",
         path.string(), target.string());
  }
}

}  // namespace

fs::path bundle_file(const fs::path& folder, std::string_view name, std::string_view named_by) {
  check_stays_inside(named_by, name);
  fs::path path = folder / path_from_utf8(name);
  if (!is_present(path)) {
    fail(ErrorKind::kNotFound, "{} is missing from {}, and {} needs it. Copy or download the whole bundle.",
         quote(name), folder.string(), named_by);
  }
  check_link_stays_inside(folder, path);
  const auto content = map_file(path);
  if (content->bytes().empty())
    fail(ErrorKind::kInvalidFile, "{} is empty. Copy or download it again.", path.string());
  refuse_placeholder(path.string(), content->bytes());
  return path;
}

std::optional<JsonSection> open_optional_json(const fs::path& folder, std::string_view name,
                                              std::string_view named_by) {
  check_stays_inside(named_by, name);
  if (!is_present(folder / path_from_utf8(name))) return std::nullopt;
  return JsonSection::open(bundle_file(folder, name, named_by));
}

}  // namespace triga::qairt
