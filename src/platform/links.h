#pragma once

#include <filesystem>

namespace triga {

// Refuses `path`, a file below a bundle's `folder`, if links lead it elsewhere. In a snapshot of the Hugging
// Face cache, where every file is a link, it may lead anywhere in that cache.
void refuse_link_out_of_bundle(const std::filesystem::path& folder, const std::filesystem::path& path);

}  // namespace triga
