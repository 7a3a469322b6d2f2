#include "platform/file_stream.h"

#include <cerrno>
#include <cstdio>
#include <string>

#include <fcntl.h>
#include <unistd.h>

#include "base/arithmetic.h"

namespace triga {

void read_in_chunks(const std::filesystem::path& path, const std::function<void(std::string_view)>& consume) {
  const FileDescriptor file(path, O_RDONLY);
  std::string buffer(256 * kKiB, '\0');
  while (true) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_on_file("read", path);
    consume({buffer.data(), static_cast<size_t>(count)});
  }
}

AppendFile::AppendFile(const std::filesystem::path& path)
    : path_(path), file_(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW) {}

void AppendFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_on_file("write", path_);
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void AppendFile::clear() {
  if (ftruncate(file_.get(), 0) != 0) fail_on_file("write", path_);
}

void AppendFile::sync() {
  if (fsync(file_.get()) != 0) fail_on_file("write", path_);
}

void sync_folder(const std::filesystem::path& folder) {
  const FileDescriptor file(folder, O_RDONLY | O_DIRECTORY);
  // EINVAL is from a file system that has no such operation.
  if (fsync(file.get()) != 0 && errno != EINVAL) fail_on_file("write", folder);
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path draft = path.string() + ".new";
  AppendFile file(draft);
  file.clear();
  file.append(content);
  file.sync();
  if (std::rename(draft.c_str(), path.c_str()) != 0) fail_on_file("replace", path);
  sync_folder(std::filesystem::absolute(path).parent_path());
}

}  // namespace triga
