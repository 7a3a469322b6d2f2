#include "platform/dynamic_library.h"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <vector>

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "base/error.h"

namespace triga {
namespace {

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code failure;
  const std::filesystem::path real = std::filesystem::canonical(path, failure);
  return failure ? path : real;
}

}  // namespace

DynamicLibrary::DynamicLibrary(const std::filesystem::path& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(ErrorKind::kNotFound, "cannot load {}: {}", path.string(), dlerror());
}

void* DynamicLibrary::address_of(const std::string& name) const { return dlsym(handle_, name.c_str()); }

std::filesystem::path executable_path() { return resolved("/proc/self/exe"); }

std::filesystem::path module_path(const void* address) {
  Dl_info symbol{};
  link_map* module = nullptr;
  const bool known = dladdr1(address, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0;
  // The program's own entry has no name; dli_fname would be argv[0], which may be anything.
  return known && module->l_name[0] != '\0' ? resolved(module->l_name) : executable_path();
}

std::vector<std::filesystem::path> loaded_libraries() {
  using Paths = std::vector<std::filesystem::path>;
  Paths paths;
  const auto add = [](dl_phdr_info* module, size_t /*size*/, void* found) {
    if (module->dlpi_name[0] != '\0') static_cast<Paths*>(found)->push_back(resolved(module->dlpi_name));
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

// setenv frees the old list, which another thread may be reading. This makes a new one, and frees nothing.
void set_env(const char* name, const std::string& value) {
  struct Version {
    std::string entry;
    std::vector<char*> list;
    const Version* earlier;
  };
  static std::mutex mutex;
  static Version* latest = nullptr;
  const std::lock_guard lock(mutex);
  const std::string prefix = std::string(name) + '=';
  latest = new Version{prefix + value, {}, latest};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(prefix)) latest->list.push_back(*entry);
  }
  latest->list.insert(latest->list.end(), {latest->entry.data(), nullptr});
  std::atomic_ref(environ).store(latest->list.data());
}

}  // namespace triga
