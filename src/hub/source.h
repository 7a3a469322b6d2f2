// Where a model's files come from: one commit of a hub repository, or a folder on this machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace triga::hub {

class PartialFile;

constexpr size_t kMaxSourceFiles = 100'000;

struct SourceFile {
  std::string path;  // stays_inside() holds
  uint64_t size = 0;
  std::string hash;              // see hash.h; empty for a user's own file
  std::filesystem::path cached;  // where the Hugging Face cache may have it; not yet checked
};

struct Listing {
  std::string name;              // of the repository or the folder, for messages
  std::string commit;            // empty for a user's own folder
  std::filesystem::path folder;  // where the files lie, if on this machine
  std::vector<SourceFile> files;
};

class Source {
 public:
  virtual ~Source() = default;

  virtual const Listing& listing() const = 0;

  // The content of a small file. Past `max_bytes` it throws kLimitExceeded.
  virtual std::string read(const SourceFile& file, size_t max_bytes) = 0;

  // Completes `partial`, but does not check its hash.
  virtual void fetch(const SourceFile& file, PartialFile& partial) = 0;
};

// Whether `folder / path` can only name something below `folder`, on any system.
bool stays_inside(std::string_view path);

}  // namespace triga::hub
