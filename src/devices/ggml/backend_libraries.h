// Finding and loading ggml's back ends. ggml's own registry is in libggml, which we do not link.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <ggml-backend.h>

namespace triga::bridge {

// Throws kUnsupported unless libggml-base is the version that this was built with. ggml renumbers its ops and
// changes its tables of functions from one release to the next.
void check_ggml_version();

std::filesystem::path ggml_base_path();

// Those in GGML_BACKEND_PATH, and then those among the plug-ins and beside libggml-base that
// TRIGA_GGML_BACKENDS does not leave out. Of two with one name, the first.
std::vector<std::filesystem::path> backend_files(const std::filesystem::path& plugin_folder);

// The files in a folder, sorted. None if it cannot be read.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

// Throws, saying why the library is of no use.
ggml_backend_reg_t load_backend(const std::filesystem::path& file);

}  // namespace triga::bridge
