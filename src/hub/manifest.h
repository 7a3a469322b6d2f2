// The store's two JSON files. Every later release must read what this one writes: see docs/store.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace triga::hub {

constexpr uint64_t kStoreVersion = 1;

// model.json
struct Manifest {
  struct File {
    std::string path;
    uint64_t size;
  };

  std::string name;
  std::string source;
  std::string commit;
  std::string pulled_at;
  bool is_default = false;
  bool has_weights = true;
  uint64_t generation = 0;  // names the folder that holds the files
  std::string gguf;         // the file to open; empty for a folder
  std::vector<File> files;
};

Manifest read_manifest(const std::filesystem::path& path);
void write_manifest(const std::filesystem::path& path, const Manifest& manifest);

// store.json
uint64_t read_store_version(const std::filesystem::path& path);
void write_store_version(const std::filesystem::path& path);

}  // namespace triga::hub
