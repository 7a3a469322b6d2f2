#include "formats/qairt/bundle_files.h"

#include "base/error.h"
#include "formats/file_kind.h"
#include "formats/folder_files.h"
#include "platform/links.h"
#include "platform/mapped_file.h"
#include "platform/utf8_path.h"

namespace triga::qairt {

namespace fs = std::filesystem;

fs::path bundle_file(const fs::path& folder, std::string_view name, std::string_view named_by) {
  check_stays_inside(named_by, name);
  fs::path path = folder / path_from_utf8(name);
  if (!is_present(path)) {
    fail(ErrorKind::kNotFound, "{} is missing from {}, and {} needs it. Copy or download the whole bundle.",
         quote(name), folder.string(), named_by);
  }
  refuse_link_out_of_bundle(folder, path);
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
