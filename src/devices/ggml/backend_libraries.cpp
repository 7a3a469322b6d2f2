#include "devices/ggml/backend_libraries.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/spelling.h"
#include "devices/ggml/backend_settings.h"
#include "devices/ggml/ggml_log.h"
#include "platform/dynamic_library.h"
#include "platform/files.h"

namespace triga::bridge {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "libggml-";
constexpr std::string_view kBuiltWith = TRIGA_GGML_VERSION;

// "vulkan" for libggml-vulkan.so; empty for any other kind of file.
std::string backend_name(const fs::path& file) {
  const std::string stem = file.stem();
  return file.extension() == ".so" && stem.starts_with(kPrefix) ? stem.substr(kPrefix.size()) : "";
}

// "htp" are the libraries that Hexagon's DSP runs.
bool is_accelerator_library(const fs::path& file) {
  const std::string name = backend_name(file);
  const std::string family = name.substr(0, name.find('-'));
  for (const char* other : {"", "base", "cpu", "blas", "zendnn", "rpc", "htp"}) {
    if (family == other) return false;
  }
  return true;
}

bool is_enabled(const fs::path& file) {
  const std::optional<std::string> names = get_env("TRIGA_GGML_BACKENDS");
  return !names || std::ranges::count(split_paths(to_lower(*names), ','), fs::path(backend_name(file))) != 0;
}

// Of "1.0.0-dev", "1.0.0".
std::string_view release(std::string_view version) { return version.substr(0, version.find('-')); }

void expect_version(const fs::path& file, std::string_view version) {
  if (release(version) == kBuiltWith) return;
  fail(ErrorKind::kUnsupported,
       "{} is refused: it is of ggml version {}, and Triga's bridge was built for version {}. Build both "
       "from one "
       "ggml.",
       file.string(), version, kBuiltWith);
}

// A back end may show its ggml by the name of the file that it is a link to, and by the libggml-base it
// needs.
void check_backend_version(const fs::path& file, const DynamicLibrary& library) {
  std::error_code failure;
  const std::string real_name = fs::canonical(file, failure).filename();
  if (const size_t at = real_name.find(".so."); at != std::string::npos) {
    const std::string version = real_name.substr(at + std::strlen(".so."));
    if (std::ranges::count(version, '.') == 2) expect_version(file, version);
  }
  if (auto* version = library.find<const char*()>("ggml_version")) expect_version(file, version());
}

// Built as a plug-in, it has ggml_backend_init. Built to be linked, it has a function of its own.
ggml_backend_reg_t register_backend(const fs::path& file, const DynamicLibrary& library) {
  if (auto* score = library.find<int()>("ggml_backend_score"); score != nullptr && score() == 0)
    return nullptr;
  std::string name = backend_name(file);
  if (name == "vulkan") name = "vk";
  if (name == "hip" || name == "musa") name = "cuda";
  for (const std::string& entry : {std::string("ggml_backend_init"), "ggml_backend_" + name + "_reg"}) {
    if (auto* start = library.find<ggml_backend_reg_t()>(entry)) return start();
  }
  fail(ErrorKind::kInvalidFile, "{} is not a back end of ggml's", file.string());
}

}  // namespace

fs::path ggml_base_path() { return module_path(reinterpret_cast<const void*>(&ggml_version)); }

void check_ggml_version() { expect_version(ggml_base_path(), ggml_version()); }

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end; entry.increment(failure))
    files.push_back(entry->path());
  std::ranges::sort(files);
  return files;
}

std::vector<fs::path> backend_files(const fs::path& plugin_folder) {
  std::vector<fs::path> files;
  const auto add = [&](const fs::path& file) {
    if (std::ranges::count(files, file.filename(), &fs::path::filename) == 0)
      files.push_back(fs::absolute(file));
  };
  for (const fs::path& place : split_paths(get_env("GGML_BACKEND_PATH").value_or(""), ':')) {
    std::error_code failure;
    if (!fs::is_directory(place, failure)) add(place);
    for (const fs::path& file : files_in(place)) {
      if (is_accelerator_library(file)) add(file);
    }
  }
  for (const fs::path& folder : {plugin_folder, ggml_base_path().parent_path()}) {
    for (const fs::path& file : files_in(folder)) {
      if (is_accelerator_library(file) && is_enabled(file)) add(file);
    }
  }
  return files;
}

ggml_backend_reg_t load_backend(const fs::path& file) {
  const DynamicLibrary library(file);
  check_backend_version(file, library);
  take_ggml_error();
  ggml_backend_reg_t registry = register_backend(file, library);
  if (registry == nullptr) {
    fail(ErrorKind::kNotFound, "{} found no driver that it can use{}", file.string(), take_ggml_error());
  }
  // The record's layout is not public, but in every version it starts with this.
  int api_version = 0;
  std::memcpy(&api_version, static_cast<const void*>(registry), sizeof(api_version));
  if (api_version != TRIGA_GGML_API_VERSION) {
    fail(ErrorKind::kUnsupported,
         "{} is refused: it has back-end API version {}, and ggml {} has version {}. Build both from one "
         "ggml.",
         file.string(), api_version, kBuiltWith, TRIGA_GGML_API_VERSION);
  }
  return registry;
}

}  // namespace triga::bridge
