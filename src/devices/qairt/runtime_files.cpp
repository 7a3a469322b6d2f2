#include "devices/qairt/runtime_files.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "devices/plugins.h"
#include "devices/qairt/runtime_path.h"
#include "platform/dynamic_library.h"
#include "platform/files.h"
#include "platform/utf8_path.h"

namespace triga::qairt {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

// How an SDK's folder of host libraries for this system is named, up to its compiler's version. The best
// first.
#if defined(_WIN32) && defined(__aarch64__)
constexpr std::array kTriples = {"aarch64-windows-msvc", "arm64x-windows-msvc"};
#elif defined(_WIN32)
constexpr std::array kTriples = {"x86_64-windows-msvc", "arm64x-windows-msvc"};
#elif defined(__ANDROID__)
constexpr std::array kTriples = {"aarch64-android"};
#elif defined(__aarch64__)
constexpr std::array kTriples = {"aarch64-oe-linux-gcc11.2", "aarch64-oe-linux-", "aarch64-ubuntu-"};
#else
constexpr std::array kTriples = {"x86_64-linux-clang"};
#endif

constexpr std::string_view kQnnPackage = "onnxruntime_qnn";

std::string library_file(std::string_view name) {
#ifdef _WIN32
  return fmt::format("{}.dll", name);
#else
  return fmt::format("lib{}.so", name);
#endif
}

// From the last name to the first, which puts a later version before an earlier.
Folders entries_starting(const fs::path& folder, std::string_view start) {
  Folders found;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (to_utf8(entry->path().filename()).starts_with(start)) found.push_back(entry->path());
  }
  std::ranges::sort(found, std::greater());
  return found;
}

bool is_file(const fs::path& path) {
  std::error_code failure;
  return fs::is_regular_file(path, failure);
}

void add_once(Folders& folders, const fs::path& folder) {
  if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
}

std::string list_of(const Folders& folders) {
  std::string text;
  for (const fs::path& folder : folders) text += (text.empty() ? "" : ", ") + to_utf8(folder);
  return text;
}

// Absolute, with no slash at its end.
fs::path resolved_folder(const fs::path& folder) {
  std::error_code failure;
  fs::path whole = fs::canonical(folder, failure);
  if (failure) whole = fs::absolute(folder, failure).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

// A root is a flat folder, an SDK, or a folder into which pip has installed the packages.
Folders host_folders(const fs::path& root) {
  Folders folders = {root, root / "lib" / kTriples.front()};
  for (const char* triple : kTriples) {
    for (const fs::path& folder : entries_starting(root / "lib", triple)) add_once(folders, folder);
  }
  folders.push_back(root / kQnnPackage);
  return folders;
}

Folders skel_folders_of(const fs::path& root, const fs::path& host_folder) {
  // The SDK's own folder of host libraries may have been given for its root.
  const fs::path sdk_libraries = host_folder == root ? root.parent_path() : root / "lib";
  Folders folders;
  for (const fs::path& version : entries_starting(sdk_libraries, "hexagon-v")) {
    if (std::error_code failure; fs::is_directory(version / "unsigned", failure))
      folders.push_back(version / "unsigned");
  }
  if (host_folder.parent_path() != sdk_libraries || host_folder == root) folders.push_back(host_folder);
  return folders;
}

Folders installed_roots(const fs::path& store) {
  Folders roots;
  // In a wheel, this code is under <site-packages>/triga/native.
  for (fs::path folder = module_path(&kTriples).parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename() == "native" && folder.parent_path().filename() == "triga")
      roots.push_back(folder.parent_path().parent_path());
  }
  roots.push_back(resolved_folder(store / "qairt"));
  if (const auto plugin = find_support_file(TRIGA_QAIRT_PLUGIN)) {
    const fs::path folder = resolved_folder(plugin->parent_path());
    roots.push_back(folder / "qairt");
#ifdef __ANDROID__
    roots.push_back(folder);  // an app's libraries all lie in one
#endif
  }
  return roots;
}

std::string how_to_install(const fs::path& store) {
  return fmt::format(
      "To install the runtime: python3 -m pip install --no-deps --upgrade --target \"{}\" "
      "onnxruntime onnxruntime-qnn",
      to_utf8(resolved_folder(store / "qairt")));
}

// Sets Qualcomm's own files, and gives the root that has them.
fs::path find_qnn(const Folders& roots, std::string_view advice, RuntimeFiles& files) {
  const std::string htp = library_file("QnnHtp");
  const std::string system = library_file("QnnSystem");
  Folders searched;
  std::string missing = htp;
  for (const fs::path& root : roots) {
    for (const fs::path& folder : host_folders(root)) {
      searched.push_back(folder);
      if (!is_file(folder / htp)) continue;
      if (!is_file(folder / system)) {
        missing = fmt::format("{} beside {}", system, to_utf8(folder / htp));
        continue;
      }
      files.htp = folder / htp;
      files.system = folder / system;
      files.skel_folders = skel_folders_of(root, folder);
      return root;
    }
  }
  fail(ErrorKind::kNotFound, "cannot use the QAIRT runtime from {}: there is no {}. Searched: {}. {}",
       files.origin, missing, list_of(searched), advice);
}

// A package has ONNX Runtime's library only under a name that ends in its version.
fs::path find_library(const Folders& folders, const std::string& name) {
  for (const fs::path& folder : folders) {
    if (is_file(folder / name)) return folder / name;
    for (const fs::path& file : entries_starting(folder, name + ".1")) {
      if (is_file(file)) return file;
    }
  }
  return {};
}

// An SDK has neither ONNX Runtime nor its provider, so the roots include the installed ones.
void find_onnxruntime(const Folders& roots, std::string_view advice, RuntimeFiles& files) {
  Folders folders = {files.htp.parent_path()};
  if (folders[0].filename() == kQnnPackage)
    folders.push_back(folders[0].parent_path() / "onnxruntime" / "capi");
  for (const fs::path& root : roots) {
    for (const fs::path& folder : {root, root / kQnnPackage, root / "onnxruntime" / "capi"})
      add_once(folders, folder);
  }
  const auto find = [&](const std::string& name) {
    fs::path file = find_library(folders, name);
    if (file.empty()) {
      files.why_incomplete = fmt::format(
          "cannot use the QAIRT runtime from {}: Triga reaches it through ONNX Runtime, and there is no {}. "
          "Searched: {}. {}",
          files.origin, name, list_of(folders), advice);
    }
    return file;
  };
  files.provider = find(library_file("onnxruntime_providers_qnn"));
  files.onnxruntime = find(library_file("onnxruntime"));
}

RuntimeFiles find_runtime(const fs::path& store) {
  std::string given = runtime_path();
  const std::string_view source =
      given.empty() ? "TRIGA_QAIRT_LIB" : "--qairt-lib or triga_set_qairt_runtime_path";
  if (given.empty()) given = get_env("TRIGA_QAIRT_LIB").value_or("");

  RuntimeFiles files;
  Folders roots = installed_roots(store);
  const std::string install = how_to_install(store);
  fs::path root;
  if (given.empty()) {
    files.origin = "the installation";
    root = find_qnn(roots, install, files);
  } else {
    files.origin = fmt::format("{} (\"{}\")", source, given);
    root = find_qnn({resolved_folder(expand_user(given))},
                    "Give the root of an SDK, or a folder that has its libraries.", files);
  }
  roots.insert(roots.begin(), root);
  find_onnxruntime(roots, install, files);
  return files;
}

}  // namespace

RuntimeFiles choose_runtime(const fs::path& store) {
  static std::mutex mutex;
  static auto& chosen = *new std::optional<RuntimeFiles>;
  const std::lock_guard lock(mutex);
  if (chosen) return *chosen;
  lock_runtime_path();
  RuntimeFiles files = find_runtime(store);
  if (files.why_incomplete.empty()) chosen = files;
  return files;
}

bool is_runtime_set_up(const fs::path& store) {
  if (!runtime_path().empty() || get_env("TRIGA_QAIRT_LIB")) return true;
  return std::ranges::any_of(installed_roots(store), [](const fs::path& root) {
    return std::ranges::any_of(
        host_folders(root), [](const fs::path& folder) { return is_file(folder / library_file("QnnHtp")); });
  });
}

}  // namespace triga::qairt
