// Shared objects, and where this process's code came from.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace triga {

// A library stays loaded until the process ends: drivers leave threads and exit handlers behind.
class DynamicLibrary {
 public:
  // Throws kNotFound, with the loader's own words.
  explicit DynamicLibrary(const std::filesystem::path& path);

  // Null if neither it nor a library that it needs has the function.
  template <class Function>
  Function* find(const std::string& name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const std::string& name) const;

  void* handle_;
};

std::filesystem::path executable_path();

// The program or library that holds `address`, with links resolved.
std::filesystem::path module_path(const void* address);

// Every shared object in the process, with links resolved.
std::vector<std::filesystem::path> loaded_libraries();

// For libraries that take their settings from the environment. No other thread may be reading it.
void set_env(const char* name, const std::string& value);

}  // namespace triga
