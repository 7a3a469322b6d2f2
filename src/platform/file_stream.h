// Files too large to hold in memory, and writes that must survive a power cut.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "platform/files.h"

namespace triga {

void read_in_chunks(const std::filesystem::path& path, const std::function<void(std::string_view)>& consume);

// Writes at the end of a file, which it creates if need be. It does not follow a symbolic link.
class AppendFile {
 public:
  explicit AppendFile(const std::filesystem::path& path);

  void append(std::string_view bytes);
  void clear();
  void sync();  // returns once the content is on the disk

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
};

// Puts on the disk the names that were added to the folder.
void sync_folder(const std::filesystem::path& folder);

// A reader, or a crash, sees all of the old content or all of the new. Writers must take turns, as the
// content passes through "<path>.new".
void replace_file(const std::filesystem::path& path, std::string_view content);

}  // namespace triga
