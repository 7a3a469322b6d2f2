#include "formats/file_kind.h"

#include <algorithm>
#include <string>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/utf8.h"

namespace triga {
namespace {

bool is_html(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  const std::string lower = to_lower(text);
  return lower.starts_with("<!doctype html") || lower.starts_with("<html");
}

}  // namespace

void refuse_placeholder(std::string_view name, std::span<const std::byte> content) {
  const std::string_view start = without_bom(as_text(content).substr(0, kKiB));
  if (start.starts_with("version https://git-lfs.github.com/spec/")) {
    const bool weights = name.ends_with(".safetensors") || name.ends_with(".gguf");
    fail(ErrorKind::kInvalidFile,
         "{} is a Git LFS pointer ({} bytes), not the {}. Run \"git lfs pull\" in that folder.", name,
         content.size(), weights ? "weights" : "file itself");
  }
  if (is_html(start)) {
    fail(ErrorKind::kInvalidFile,
         "{} is an HTML page ({} bytes), saved in place of the file. Download it again from its direct link, "
         "signed in if the model is gated.",
         name, content.size());
  }
}

}  // namespace triga
