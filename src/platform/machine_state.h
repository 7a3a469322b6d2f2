// Cheap ways to notice that the machine is no longer as it was.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace triga {

// Differs once the file is written, replaced, removed or given other permissions, or once the folder gains or
// loses a name. It follows links.
std::string file_stamp(const std::filesystem::path& path);

// Differs after a restart, and for another user or other groups.
std::string login_stamp();

// Each variable as "NAME=value", sorted.
std::vector<std::string> environment();

}  // namespace triga
