#include "platform/links.h"

#include <algorithm>

#include "base/error.h"
#include "platform/utf8_path.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

fs::path reach_of_links(const fs::path& real_folder) {
  for (fs::path at = real_folder; at.has_relative_path(); at = at.parent_path()) {
    if (at.filename() == "snapshots" && to_utf8(at.parent_path().filename()).starts_with("models--"))
      return at.parent_path().parent_path();
  }
  return real_folder;
}

}  // namespace

void refuse_link_out_of_bundle(const fs::path& folder, const fs::path& path) {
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

}  // namespace triga
